package sandbox

import (
	"os"
	"path/filepath"
	"slices"
)

// serverPath leaves out relative folders, which mean something else to each process.
func (l *Launcher) serverPath() []string {
	return slices.DeleteFunc(filepath.SplitList(l.options.Path), func(dir string) bool { return !filepath.IsAbs(dir) })
}

// Find returns the first of the named programs that is on the server's PATH or in the system's folders, or "".
func (l *Launcher) Find(names ...string) string {
	for _, name := range names {
		if path, err := findProgram(name, slices.Concat(l.serverPath(), filepath.SplitList(systemPath))); err == nil {
			return path
		}
	}
	return ""
}

func findProgram(name string, dirs []string) (string, error) {
	for _, dir := range dirs {
		path := filepath.Join(dir, name)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return path, nil
		}
	}
	return "", os.ErrNotExist
}
