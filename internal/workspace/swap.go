package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// The workspaces' folder may be a volume or a link, so it is never moved, and nothing is renamed into it from outside.
// What comes or goes lies within it, under a name that no workspace has.

// The folders in a Staging.
const (
	Incoming = "incoming"
	Outgoing = "outgoing"
	placing  = "placing" // Incoming, once all that was there is in Outgoing
)

// IsName reports whether an entry of the workspaces' folder can be a profile's.
func IsName(name string) bool { return !strings.HasPrefix(name, ".") && name != "lost+found" }

// Staging names the folder, on the volume of the workspaces in dir, that goes with a scratch folder.
func Staging(dir, scratch string) string {
	return filepath.Join(dir, ".unpacking-"+filepath.Base(scratch))
}

// Names lists the workspaces in dir.
func Names(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var names []string
	for _, entry := range entries {
		if IsName(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// CheckSwap finds what would stop Swap, and moves nothing.
func CheckSwap(dir, staging string) error {
	// A rename onto a folder that is not empty is refused for that only after every other check has passed.
	full := filepath.Join(staging, "full")
	if err := os.MkdirAll(filepath.Join(full, "of"), 0o700); err != nil {
		return err
	}
	for _, from := range []string{dir, filepath.Join(staging, Incoming)} {
		names, err := Names(from)
		if err != nil {
			return err
		}
		for _, name := range names {
			path := filepath.Join(from, name)
			if err := syscall.Rename(path, full); !slices.Contains([]error{syscall.ENOTEMPTY, syscall.EEXIST, syscall.EISDIR}, err) {
				return fmt.Errorf("%s cannot be moved (%w); unmount it, or make it this user's to write", path, err)
			}
		}
	}
	return nil
}

// Swap moves the workspaces in dir to Outgoing, and those in Incoming to dir. It can be cut short at any point and run again.
func Swap(dir, staging string) error {
	if _, err := os.Stat(staging); err != nil {
		return fmt.Errorf("the unpacked workspaces are missing; mount the volume that was at %s: %w", dir, err)
	}
	incoming := filepath.Join(staging, Incoming)
	if _, err := os.Stat(incoming); err == nil {
		if err := moveAll(dir, filepath.Join(staging, Outgoing)); err != nil {
			return err
		}
		if err := os.Rename(incoming, filepath.Join(staging, placing)); err != nil {
			return err
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return moveAll(filepath.Join(staging, placing), dir)
}

func moveAll(from, to string) error {
	names, err := Names(from)
	if err != nil || len(names) == 0 {
		return err
	}
	err = os.MkdirAll(to, 0o700)
	for i := 0; i < len(names) && err == nil; i++ {
		err = os.Rename(filepath.Join(from, names[i]), filepath.Join(to, names[i]))
	}
	return err
}
