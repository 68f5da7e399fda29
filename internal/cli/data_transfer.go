package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"bulkhead/internal/backup"
)

const progressInterval = 5 * time.Second

// stream is call for an archive, which has no limit of size or time.
func (c *client) stream(ctx context.Context, method, path, passphrase string, body io.Reader) (io.ReadCloser, error) {
	if err := c.connect(ctx); err != nil {
		return nil, err
	}
	header := c.header()
	if passphrase != "" {
		header.Set("Bulkhead-Passphrase", passphrase)
	}
	response, err := c.send(ctx, method, path, body, header)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

type savedArchive struct {
	backup.Manifest
	backup.Summary
	File string `json:"file"`
	Note string `json:"note"`
}

// saveArchive gives a download its name only once it has proved whole and is on the disk.
func (v *invocation) saveArchive(ctx context.Context, route, passphrase, path string) (saved savedArchive, err error) {
	if !replaceable(path) {
		return saved, fmt.Errorf("%s exists and is not an earlier backup; name another file", path)
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".partial-")
	if err != nil {
		return saved, fmt.Errorf("cannot write %s; name a file in a folder that you may write to: %w", path, errors.Unwrap(err))
	}
	defer func() { _, _ = draft.Close(), os.Remove(draft.Name()) }() // both fail after a success
	body, err := v.api.stream(ctx, http.MethodGet, route, passphrase, nil)
	if err != nil {
		return saved, err
	}
	defer body.Close()
	size, err := io.Copy(draft, v.withProgress(body))
	if err == nil {
		saved.Manifest, saved.Summary, err = backup.Check(io.NewSectionReader(draft, 0, size))
	}
	if ctx.Err() != nil {
		return saved, errInterrupted
	} else if err = errors.Join(err, draft.Sync()); err != nil {
		return saved, fmt.Errorf("nothing was saved; check the free space here and the server's log: %w", err)
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return saved, err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return saved, err
	}
	for _, warning := range saved.Warnings {
		v.warn("%s", warning)
	}
	saved.File = path
	return saved, errors.Join(dir.Sync(), dir.Close())
}

func replaceable(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return err != nil || info.Mode().IsRegular()
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return backup.Recognizes(file)
}

type progress struct {
	io.Reader
	printer *printer
	bytes   int64
	shown   time.Time
}

func (v *invocation) withProgress(in io.Reader) io.Reader {
	return &progress{Reader: in, printer: v.printer, shown: time.Now()}
}

func (p *progress) Read(into []byte) (int, error) {
	n, err := p.Reader.Read(into)
	if p.bytes += int64(n); time.Since(p.shown) >= progressInterval {
		p.shown = time.Now()
		p.printer.note("%d MB so far", p.bytes>>20)
	}
	return n, err
}
