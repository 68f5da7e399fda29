package files

import (
	"context"
	"fmt"
	"path"
	"slices"

	"golang.org/x/text/encoding"

	"bulkhead/internal/media"
	"bulkhead/internal/tools"
	"bulkhead/secrets"
)

func (f files) send(ctx context.Context, call tools.Call) (tools.Result, error) {
	var args struct{ Path string }
	if err := call.Decode(&args); err != nil {
		return tools.Result{}, err
	}
	data, err := f.readWhole(ctx, args.Path, media.MaxBytes, "compress or split it")
	if err != nil {
		return tools.Result{}, err
	}
	scrubber, err := f.secrets.Scrubber(ctx)
	if err != nil {
		return tools.Result{}, err
	}
	// Changing its bytes could damage the file without a word.
	if holdsSecret(data, scrubber) {
		return tools.Result{}, tools.Refuse("not sent: %s holds one of this profile's secrets; send a copy without it", args.Path)
	}
	file := media.New(path.Base(args.Path), data)
	return tools.Result{Text: fmt.Sprintf("%s (%d bytes) will go out with your reply.", file.Name, len(data)), Send: []media.File{file}}, nil
}

// holdsSecret also reads a file in UTF-16 as its recipient would.
func holdsSecret(data []byte, scrubber *secrets.Scrubber) bool {
	texts := []string{string(data)}
	if found := encodingOf(data); found != nil && found != encoding.Nop {
		decoded, _ := found.NewDecoder().String(texts[0]) // what cannot be read is replaced
		texts = append(texts, decoded)
	}
	return slices.ContainsFunc(texts, func(text string) bool { return scrubber.Scrub(text) != text })
}
