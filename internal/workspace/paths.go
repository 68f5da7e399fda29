package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"bulkhead/internal/fault"
)

const maxPathBytes = 4096

// Place is a path inside one of an area's folders.
type Place struct {
	Root  *os.Root
	Path  string // clean, and relative to Root
	Given string // as the model wrote it
}

// Locate finds a path as a model may write it: relative to Files, or as the terminal shows it. Close the place's Root.
func (a *Area) Locate(path string) (*Place, error) {
	return locate(path, append(a.writablePrefixes(), [2]string{TempMount, a.Temp}))
}

// writablePrefixes leaves out /tmp, which not every sandbox shows as the area's own.
func (a *Area) writablePrefixes() [][2]string {
	return [][2]string{{a.Files, a.Files}, {Mount, a.Files}, {a.Home, a.Home}, {HomeMount, a.Home}, {"~", a.Home}, {a.Temp, a.Temp}}
}

// locate takes pairs of a prefix and the folder that it stands for. A relative path is in the first folder.
func locate(given string, prefixes [][2]string) (*Place, error) {
	switch {
	case strings.TrimSpace(given) == "":
		return nil, badPath("the path is empty")
	case len(given) > maxPathBytes || strings.ContainsRune(given, 0):
		return nil, badPath("a path has at most %d bytes, and no NUL", maxPathBytes)
	}
	path, dir := filepath.Clean(given), prefixes[0][1]
	for _, pair := range prefixes {
		if rest, inside := strings.CutPrefix(path+"/", pair[0]+"/"); inside {
			path, dir = filepath.Clean(rest), pair[1]
			break
		}
	}
	if !filepath.IsLocal(path) {
		return nil, badPath("%s is outside the workspace; use a path relative to the workspace", given)
	}
	root, err := os.OpenRoot(dir)
	return &Place{Root: root, Path: path, Given: given}, err
}

// Open opens a file or folder to read. Anything else, such as a pipe that would never end, is a fault.
func (p *Place) Open() (*os.File, fs.FileInfo, error) { return p.open(os.O_RDONLY) }

func (p *Place) open(flag int) (*os.File, fs.FileInfo, error) {
	file, err := p.Root.OpenFile(p.Path, flag|syscall.O_NONBLOCK, 0o644)
	if err != nil {
		return nil, nil, p.explain(err)
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		err = badPath("%s is not a regular file", p.Given)
	}
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return file, info, nil
}

// explain turns the system's refusal into a fault that shows nothing of the server's own paths.
func (p *Place) explain(err error) error {
	errno, fromSystem := errors.AsType[syscall.Errno](err)
	switch {
	case escapes(err):
		return badPath("%s leads out of the workspace through a symbolic link, or through one with an absolute target", p.Given)
	case errors.Is(err, fs.ErrNotExist):
		return fault.New(fault.NotFound, "file_not_found", "%s does not exist in the workspace", p.Given)
	case fromSystem:
		return badPath("%s: %v", p.Given, errno)
	}
	return err
}

// escapes knows the error by its text, since package os does not export it.
func escapes(err error) bool {
	return err != nil && strings.HasSuffix(err.Error(), "path escapes from parent")
}

func badPath(format string, args ...any) error {
	return fault.New(fault.Invalid, "invalid_path", format, args...)
}
