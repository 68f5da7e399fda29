package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"bulkhead/internal/media"
)

// attachment is a file that goes with a message, or that comes with an event.
type attachment struct {
	ID        string `json:"id,omitempty"`
	Name      string `json:"name"`
	MediaType string `json:"media_type,omitempty"`
	Size      int    `json:"size,omitempty"`
	Data      []byte `json:"data,omitzero"`
	SavedAs   string `json:"saved_as,omitempty"`
}

func (a attachment) describe() string {
	return fmt.Sprintf("[file %s, %s, %d bytes, id %s]", oneLine(a.Name), oneLine(a.MediaType), a.Size, oneLine(a.ID))
}

func (v *invocation) readAttachments(ctx context.Context, paths []string) (files []attachment, err error) {
	total := 0
	for _, path := range paths {
		data, err := v.input.readFile(ctx, path, media.MaxBytes)
		if err != nil {
			return nil, err
		}
		if total += len(data); total > media.MaxBytes {
			return nil, fmt.Errorf("the files are over the limit of %d MiB in all; send them in several messages", media.MaxBytes>>20)
		}
		files = append(files, attachment{Name: filepath.Base(path), Data: data})
	}
	return files, nil
}

// saveFiles tries every file, since the turn will not offer them again.
func (c *conversation) saveFiles(ctx context.Context, files []attachment) (err error) {
	for i, file := range files {
		path, failure := c.api.save(ctx, c.filePath(file), c.saveTo, file.Name)
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("cannot save %s, which stays at %s: %w", oneLine(file.Name), c.filePath(file), failure))
			continue
		}
		files[i].SavedAs = path
		c.note("[saved %s]", path)
	}
	return err
}

func (c *conversation) filePath(file attachment) string {
	return profilePath(c.profile, "sessions", c.session, "files", file.ID)
}
