package workspace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bulkhead/internal/fault"
	"bulkhead/internal/ids"
)

// maxWriteDepth is well within maxDepth, past which nobody in the profile can write.
const maxWriteDepth = 64

// Write puts a whole file, and the folders that it needs, at a path in the area of ctx's run.
// A bad path or a lack of room is a fault, and changes no file.
func (f *Folders) Write(ctx context.Context, path string, data []byte) error {
	area, err := f.Open(ctx)
	if err != nil {
		return err
	}
	place, err := locate(path, area.writablePrefixes())
	if err != nil {
		return err
	}
	defer place.Root.Close()
	g, err := f.gauges.Get(ctx)
	if err != nil {
		return err
	}
	g.Lock()
	defer g.Unlock()
	growth, mode := int64(max(len(data), entryBytes)), fs.FileMode(0o644)
	if old, err := place.Root.Stat(place.Path); err == nil && !old.Mode().IsRegular() {
		return badPath("%s is a folder or a special file", path)
	} else if err == nil {
		growth, mode = int64(len(data))-old.Size(), old.Mode().Perm()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return place.explain(err)
	} else if strings.Count(place.Path, "/") > maxWriteDepth {
		return badPath("a new file can be at most %d folders deep", maxWriteDepth)
	}
	if growth > 0 {
		if _, err := f.roomFor(ctx, g, growth); err != nil {
			return err
		}
	}
	return place.explain(place.replace(data, mode))
}

// replace leaves the old file whole if it fails. A symbolic link stays one, and its target is written.
func (p *Place) replace(data []byte, mode fs.FileMode) error {
	if info, err := p.Root.Lstat(p.Path); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		file, _, err := p.open(os.O_WRONLY | os.O_CREATE | os.O_TRUNC)
		if err != nil {
			return err
		}
		_, err = file.Write(data)
		return errors.Join(err, file.Close())
	}
	dir := filepath.Dir(p.Path)
	if err := p.Root.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	draft := filepath.Join(dir, ".draft-"+ids.New())
	file, err := p.Root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Chmod(mode), file.Sync(), file.Close()); err == nil {
		err = p.Root.Rename(draft, p.Path)
	}
	if err != nil {
		_ = p.Root.Remove(draft)
	}
	return err
}

// KeepNewest deletes all but so many files of a folder that the server fills, in the area of ctx's run.
func (f *Folders) KeepNewest(ctx context.Context, folder string, count int) error {
	area, err := f.Open(ctx)
	if err != nil {
		return err
	}
	place, err := area.Locate(folder)
	if err != nil {
		return err
	}
	defer place.Root.Close()
	// A link would have us delete the files of whatever folder it names.
	if info, err := place.Root.Lstat(place.Path); err != nil || !info.IsDir() {
		return nil
	}
	dir, _, err := place.Open()
	if fault.As(err) != nil {
		return nil
	} else if err != nil {
		return err
	}
	defer dir.Close()
	files, err := dir.Readdir(0)
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, old := range files[min(count, len(files)):] {
		_ = place.Root.Remove(filepath.Join(place.Path, old.Name())) // a parallel call may have been quicker
	}
	return place.explain(err)
}
