package backup

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"bulkhead/internal/workspace"
)

// unpacker writes an entry only as a new name in a folder that it has made itself and still has open.
// No path is ever resolved, so no link is ever followed.
type unpacker struct {
	open []openFolder // from the workspaces folder down
}

type openFolder struct {
	*os.Root
	header *tar.Header
}

func newUnpacker(dir string) (*unpacker, error) {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	return &unpacker{open: []openFolder{{root, &tar.Header{Name: workspacesFolder, Mode: 0o700}}}}, err
}

func (u *unpacker) add(h *tar.Header, content io.Reader) (err error) {
	parts := strings.Split(h.Name, "/")
	depth, base := len(parts)-1, parts[len(parts)-1]
	misplaced := damaged(fmt.Sprintf("%.200q is out of place", h.Name))
	if depth < 1 || depth > min(len(u.open), maxDepth+1) || slices.Contains([]string{"", ".", ".."}, base) || u.open[depth-1].header.Name != path.Dir(h.Name) {
		return misplaced
	}
	if !workspace.IsName(parts[1]) {
		return misplaced
	}
	if err := u.closeTo(depth); err != nil {
		return err
	}
	switch parent := u.open[depth-1]; {
	case h.Typeflag == tar.TypeDir:
		var root *os.Root
		if err = parent.Mkdir(base, 0o700); err == nil {
			root, err = parent.OpenRoot(base)
		}
		if err == nil {
			u.open = append(u.open, openFolder{root, h})
		}
	case h.Typeflag == tar.TypeReg && depth > 1:
		err = writeFile(parent.Root, base, h, content)
	case h.Typeflag == tar.TypeSymlink && inArea(parts[2:]):
		err = parent.Symlink(h.Linkname, base)
	default:
		return misplaced
	}
	if errors.Is(err, fs.ErrExist) {
		return damaged(fmt.Sprintf("%.200q comes twice, or this file system takes two of its names for one", h.Name))
	}
	return err
}

func writeFile(parent *os.Root, name string, h *tar.Header, content io.Reader) error {
	file, err := parent.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if _, err := io.Copy(file, content); err != nil {
		_ = file.Close()
		return err
	}
	return errors.Join(file.Chmod(permissions(h)), file.Close(), parent.Chtimes(name, h.ModTime, h.ModTime))
}

func permissions(h *tar.Header) fs.FileMode { return h.FileInfo().Mode().Perm() }

// closeTo gives folders their modes as it leaves them, since some may not be written.
func (u *unpacker) closeTo(depth int) (err error) {
	for ; len(u.open) > depth; u.open = u.open[:len(u.open)-1] {
		last := u.open[len(u.open)-1]
		err = errors.Join(err, last.Chmod(".", permissions(last.header)), last.Close())
	}
	return err
}
