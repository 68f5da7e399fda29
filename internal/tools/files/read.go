package files

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"

	"bulkhead/internal/llm"
	"bulkhead/internal/media"
	"bulkhead/internal/tools"
)

const (
	maxListed    = 500
	footerTokens = 80
)

func (f files) read(ctx context.Context, call tools.Call) (tools.Result, error) {
	var args struct {
		Path          string
		Offset, Limit tools.Number
		StartByte     tools.Number `json:"start_byte"`
	}
	if err := call.Decode(&args); err != nil {
		return tools.Result{}, err
	}
	file, info, err := f.open(ctx, args.Path)
	if err != nil {
		return tools.Result{}, err
	}
	defer file.Close()
	if info.IsDir() {
		return list(file)
	}
	text := asText(file)
	if text == nil {
		return look(args.Path, file, info.Size())
	}
	p := pager{text: text, line: 1}
	if err := p.skip(ctx, whole(args.Offset), whole(args.StartByte)); errors.Is(err, io.EOF) {
		return tools.Result{}, tools.Refuse("%s ends before that, at line %d and byte %d", args.Path, p.line, p.position)
	} else if err != nil {
		return tools.Result{}, err
	}
	page, err := p.page(whole(args.Limit), call.Room-footerTokens, info.Size())
	return tools.Result{Text: page}, err
}

func whole(n tools.Number) int { return int(min(max(n, 0), math.MaxInt32)) }

func list(dir *os.File) (tools.Result, error) {
	entries, err := dir.Readdir(maxListed + 1)
	if errors.Is(err, io.EOF) {
		return tools.Result{Text: "(An empty folder.)"}, nil
	}
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	var text strings.Builder
	for i, entry := range entries {
		switch {
		case i == maxListed:
			text.WriteString("(And more; use search_files.)")
		case entry.IsDir():
			text.WriteString(entry.Name() + "/\n")
		default:
			fmt.Fprintf(&text, "%s (%d bytes)\n", entry.Name(), entry.Size())
		}
	}
	return tools.Result{Text: text.String()}, err
}

// look shows a binary file if it is a picture.
func look(name string, file *os.File, size int64) (tools.Result, error) {
	data, err := io.ReadAll(io.NewSectionReader(file, 0, media.MaxBytes))
	if err != nil {
		return tools.Result{}, err
	}
	found := media.New(path.Base(name), data)
	if size > media.MaxBytes && strings.HasPrefix(found.Type, "image/") {
		return tools.Result{}, tools.Refuse("%s is a picture of %d bytes, and the limit is %d MiB; scale it down", name, size, media.MaxBytes>>20)
	}
	if found.Picture == nil || size > media.MaxBytes {
		return tools.Result{}, tools.Refuse("%s is a binary file (%s, %d bytes), which cannot be shown as text; use a program on it, or send it with send_file", name, found.Type, size)
	}
	return tools.Result{Text: fmt.Sprintf("%s is a picture (%s, %d bytes).", name, found.Type, size), Show: []media.File{found}}, nil
}

// pager reads a file of any size in bounded memory.
type pager struct {
	text           *bufio.Reader
	line, position int
}

func (p *pager) skip(ctx context.Context, toLine, toByte int) error {
	for p.position < toByte || toByte == 0 && p.line < toLine {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if _, err := p.text.Peek(1); err != nil {
			return err
		}
		chunk, _ := p.text.Peek(p.text.Buffered())
		if toByte > 0 {
			chunk = chunk[:min(len(chunk), toByte-p.position)]
		}
		if end := slices.Index(chunk, '\n'); end >= 0 {
			chunk, p.line = chunk[:end+1], p.line+1
		}
		skipped, _ := p.text.Discard(len(chunk)) // they have been peeked
		p.position += skipped
	}
	return nil
}

// page returns whole lines up to the limits, or part of a line that is too long by itself, and says how to go on.
func (p *pager) page(maxLines, tokens int, fileSize int64) (string, error) {
	data, err := io.ReadAll(io.LimitReader(p.text, int64(4*tokens+4)))
	if err != nil {
		return "", err
	}
	text := string(data)
	// Bytes that are not UTF-8 grow when they are replaced.
	end := sort.Search(len(text), func(n int) bool { return llm.EstimateTokens(strings.ToValidUTF8(text[:n+1], "\uFFFD")) > tokens })
	for end > 1 && end < len(text) && !utf8.RuneStart(text[end]) {
		end--
	}
	lines, lineEnd := 0, 0
	for line := range strings.Lines(text[:end]) {
		if lines == maxLines && maxLines > 0 || !strings.HasSuffix(line, "\n") && end < len(text) {
			break
		}
		lines, lineEnd = lines+1, lineEnd+len(line)
	}
	switch {
	case text == "":
		return "(There is no text here.)", nil
	case lineEnd == len(text):
		return readable(text), nil
	case lines > 0:
		return fmt.Sprintf("%s\n(Lines %d to %d of a file of %d bytes. Go on with offset %d.)", readable(text[:lineEnd]), p.line, p.line+lines-1, fileSize, p.line+lines), nil
	}
	return fmt.Sprintf("%s\n\n(Part of line %d of a file of %d bytes. Go on with start_byte %d.)", readable(text[:end]), p.line, fileSize, p.position+end), nil
}

func readable(text string) string {
	if text = strings.ReplaceAll(text, "\r\n", "\n"); utf8.ValidString(text) {
		return text
	}
	return strings.ToValidUTF8(text, "\uFFFD") + "\n(Some bytes are not UTF-8; the file may be in an encoding such as Windows-1252.)"
}
