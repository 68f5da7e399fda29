package backup

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
)

const (
	maxDepth    = 200 // each level holds a descriptor
	maxWarnings = 50
)

// inArea reports whether a path in a workspace is inside one of the folders that programs are given. Above those,
// the server follows paths as they are, so no link may be there.
func inArea(inside []string) bool {
	return len(inside) > 3 || len(inside) == 3 && inside[0] != "people"
}

func (w *writer) warn(name string, what any) {
	switch count := len(w.summary.Warnings); {
	case count < maxWarnings:
		w.summary.Warnings = append(w.summary.Warnings, fmt.Sprintf("%.300q %.300v", name, what))
	case count == maxWarnings:
		w.summary.Warnings = append(w.summary.Warnings, "there are more such files")
	}
}

// skip notes a file that cannot be read, unless it has just been removed.
func (w *writer) skip(name string, err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	if !errors.Is(err, fs.ErrNotExist) {
		w.warn(name, "is left out: "+err.Error())
	}
	return nil
}

func (w *writer) addWorkspaces(dir string, profileIDs []string, withKept bool) error {
	root, err := os.OpenRoot(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer root.Close()
	for _, id := range profileIDs {
		leftOut := path.Join(workspacesFolder, id, "kept")
		if withKept {
			leftOut += "/browser" // of sessions that end with the server
		}
		if err := w.addPath(root, path.Join(workspacesFolder, id), leftOut); err != nil {
			return err
		}
	}
	return nil
}

// addPath reaches each file from a root at its own folder, so one that turns into a link meanwhile cannot lead out of that.
func (w *writer) addPath(parent *os.Root, name, leftOut string) error {
	if name == leftOut {
		return nil
	}
	base, inside := path.Base(name), strings.Split(name, "/")[2:]
	info, err := parent.Lstat(base)
	if err != nil {
		return w.skip(name, err)
	}
	h := &tar.Header{Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
	switch {
	case len(inside) > maxDepth:
		w.warn(name, "is left out: it is nested too deeply")
	case info.IsDir():
		return w.addFolder(parent, h, leftOut)
	case info.Mode().IsRegular():
		return w.addFile(parent, h)
	case info.Mode()&fs.ModeSymlink == 0: // a socket or a pipe holds nothing
	case !inArea(inside):
		w.warn(name, "is left out: it is a link in the place of one of the server's folders")
	default:
		if h.Linkname, err = parent.Readlink(base); err != nil {
			return w.skip(name, err)
		}
		h.Typeflag = tar.TypeSymlink
		w.summary.Files++
		return w.add(h, nil)
	}
	return nil
}

func (w *writer) addFolder(parent *os.Root, h *tar.Header, leftOut string) error {
	// The dot makes the opening fail, where it would block, if a pipe has taken the folder's place.
	root, err := parent.OpenRoot(path.Base(h.Name) + "/.")
	if err != nil {
		return w.skip(h.Name, err)
	}
	defer root.Close()
	dir, err := root.Open(".")
	if err != nil {
		return w.skip(h.Name, err)
	}
	names, err := dir.Readdirnames(0)
	if err := errors.Join(err, dir.Close()); err != nil {
		return w.skip(h.Name, err)
	}
	h.Typeflag = tar.TypeDir
	err = w.add(h, nil)
	for i := 0; i < len(names) && err == nil; i++ {
		err = w.addPath(root, h.Name+"/"+names[i], leftOut)
	}
	return err
}

func (w *writer) addFile(parent *os.Root, h *tar.Header) error {
	file, err := parent.OpenFile(path.Base(h.Name), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return w.skip(h.Name, err)
	}
	defer file.Close()
	before, err := file.Stat()
	if err != nil {
		return err
	} else if !before.Mode().IsRegular() {
		return nil
	}
	start, err := io.ReadAll(io.LimitReader(file, batchBytes))
	if err != nil {
		return w.skip(h.Name, err)
	}
	if h.Typeflag, h.Size = tar.TypeReg, int64(len(start)); len(start) == batchBytes {
		h.Size = max(h.Size, before.Size())
	}
	w.summary.Files++
	// The size has gone out by the time that a large file turns out shorter.
	if err := w.add(h, io.MultiReader(bytes.NewReader(start), file, zeros{})); err != nil {
		return err
	}
	if after, err := file.Stat(); err != nil || after.Size() != before.Size() || !after.ModTime().Equal(before.ModTime()) {
		w.warn(h.Name, "changed while it was read, so its copy may be torn")
	}
	return nil
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}
