// Package workspace keeps each profile's folders, under a size cap:
//
//	PROFILE_ID/owners/{files,home,tmp}
//	PROFILE_ID/people/DIGEST/{files,home,tmp}   one person's private folder
//	PROFILE_ID/kept/NAME                        the server's own, which programs may at most read
package workspace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"bulkhead/internal/ids"
	"bulkhead/profiles"
)

// Where a sandbox that can move folders shows an area's.
const (
	Mount     = "/workspace"
	HomeMount = "/home/agent"
	TempMount = "/tmp"
)

// Folders are every profile's workspace. None is made before its first use.
type Folders struct {
	dir    string
	gauges profiles.Local[*gauge]
}

// New returns the workspaces under dir, which is absolute.
func New(dir string) *Folders {
	f := &Folders{dir: dir}
	f.gauges.Build = func(context.Context) (*gauge, error) { return &gauge{readings: map[string]*reading{}}, nil }
	return f
}

// Area is the folders that one run may write. Programs control all that is inside them,
// so the server reaches it only through an os.Root.
type Area struct{ Files, Home, Temp string }

// Open returns the area of ctx's run: the owners', or its person's own.
func (f *Folders) Open(ctx context.Context) (*Area, error) {
	scope, err := profiles.From(ctx)
	if err != nil {
		return nil, err
	}
	if scope.Access().OwnerFiles {
		return f.Owners(ctx)
	}
	person := scope.Run().Person.ID
	if person == "" {
		return nil, errors.New("a run for no one has no folder")
	}
	return makeArea(filepath.Join(f.dir, scope.ID(), peopleFolder, ids.Digest(person)))
}

// Owners returns the owners' area, whoever the run is for.
func (f *Folders) Owners(ctx context.Context) (*Area, error) {
	scope, err := profiles.From(ctx)
	if err != nil {
		return nil, err
	}
	return makeArea(filepath.Join(f.dir, scope.ID(), "owners"))
}

// Kept returns a folder of ctx's profile that is outside every area.
func (f *Folders) Kept(ctx context.Context, name string) (string, error) {
	dir, err := f.KeptPath(ctx, name)
	if err != nil {
		return "", err
	}
	return dir, os.MkdirAll(dir, 0o700)
}

// KeptPath is where Kept would make a folder, for those who only look.
func (f *Folders) KeptPath(ctx context.Context, name string) (string, error) {
	scope, err := profiles.From(ctx)
	if err != nil {
		return "", err
	}
	return filepath.Join(f.dir, scope.ID(), "kept", name), nil
}

func makeArea(dir string) (*Area, error) {
	a := &Area{Files: filepath.Join(dir, "files"), Home: filepath.Join(dir, "home"), Temp: filepath.Join(dir, "tmp")}
	return a, errors.Join(os.MkdirAll(a.Files, 0o700), os.MkdirAll(a.Home, 0o700), os.MkdirAll(a.Temp, 0o700))
}

// Remove deletes the workspace of a profile that has been deleted.
func (f *Folders) Remove(profileID string) error {
	if profileID == "" {
		return errors.New("a workspace cannot be removed without its profile's id")
	}
	dir := filepath.Join(f.dir, profileID)
	if os.RemoveAll(dir) == nil {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	// Package managers leave folders that their own user may not write.
	_ = fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = root.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}
