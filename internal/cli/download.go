package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"bulkhead/internal/media"
)

// save downloads a file into dir, and returns where it is.
func (c *client) save(ctx context.Context, path, dir, name string) (string, error) {
	data, err := c.download(ctx, path)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", err
	}
	out, err := createBeside(dir, name)
	if err != nil {
		return "", err
	}
	_, err = out.Write(data)
	if err = errors.Join(err, out.Close()); err != nil {
		_ = os.Remove(out.Name())
	}
	return out.Name(), err
}

// createBeside replaces no file and follows no link. It makes no hidden file, which a shell or an editor might obey.
func createBeside(dir, name string) (*os.File, error) {
	if name = media.CleanName(name); strings.HasPrefix(name, ".") {
		name = "_" + name
	}
	extension := filepath.Ext(name)
	stem := strings.TrimSuffix(name, extension)
	for n := 2; ; n++ {
		file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if !errors.Is(err, fs.ErrExist) {
			return file, err
		}
		name = fmt.Sprintf("%s-%d%s", stem, n, extension)
	}
}

func (c *client) download(ctx context.Context, path string) ([]byte, error) {
	limited, cancel := context.WithTimeoutCause(ctx, requestTimeout, errTooSlow)
	defer cancel()
	response, err := c.send(limited, http.MethodGet, path, nil, c.header())
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	data, err := media.Read(response.Body)
	switch {
	case response.StatusCode != http.StatusOK || errors.Is(err, media.ErrTooLarge):
		return nil, c.stranger(response)
	case err != nil:
		return nil, c.unreachable(ctx, err)
	}
	return data, nil
}
