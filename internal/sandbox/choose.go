package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// wall is a kind of sandbox that is known to work here.
type wall struct {
	Status
	bwrap string // the program, for bubblewrap
	abi   int    // for Landlock
}

// choose never gives a weaker kind than one that is named.
func (l *Launcher) choose(setting string) wall {
	if setting == unconfined {
		return wall{Status: Status{unconfined, "sandbox is set to none, so programs can read and change all that the server can, other profiles included"}}
	}
	const lastResort = "`sandbox: none` runs programs unconfined"
	if runtime.GOOS != "linux" {
		return wall{Status: Status{off, "bubblewrap and Landlock need Linux; " + lastResort}}
	}
	var reasons []string
	if setting != landlocked {
		path, err := l.bwrap()
		if err == nil {
			return wall{Status: Status{Kind: bubblewrap}, bwrap: path}
		}
		reasons = append(reasons, err.Error())
	}
	if setting != bubblewrap {
		abi, err := l.landlockABI()
		if err == nil {
			return wall{Status: Status{landlocked, strings.Join(append(reasons, landlockGaps(abi)...), "; ")}, abi: abi}
		}
		reasons = append(reasons, err.Error())
	}
	if setting == bubblewrap || setting == landlocked {
		reasons = append(reasons, "`sandbox: auto` also tries the other kind")
	} else {
		reasons = append(reasons, lastResort)
	}
	return wall{Status: Status{off, strings.Join(reasons, "; ")}}
}

// The first Landlock ABI with each ability.
const (
	abiRefer       = 2
	abiTruncate    = 3
	abiTCP         = 4
	abiScopes      = 6
	abiUnixSockets = 9
)

func landlockGaps(abi int) (gaps []string) {
	if abi < abiTCP {
		gaps = append(gaps, fmt.Sprintf("Landlock ABI %d does not stop TCP connections that skip the proxy (Linux 6.7 does)", abi))
	}
	if abi < abiScopes {
		gaps = append(gaps, fmt.Sprintf("Landlock ABI %d does not stop signals to the server and to other profiles' programs (Linux 6.12 does)", abi))
	}
	if os.Geteuid() == 0 {
		gaps = append(gaps, "the server is root, and Landlock does not stop chmod of root's files: run it as a plain user")
	}
	return gaps
}

func (l *Launcher) probeBubblewrap() (string, error) {
	path, err := findProgram("bwrap", slices.Concat(l.serverPath(), filepath.SplitList(systemPath)))
	if err != nil {
		return "", errors.New("bubblewrap is not installed: install that package and restart the server")
	}
	if err := l.probe(wall{Status: Status{Kind: bubblewrap}, bwrap: path}); err != nil {
		return "", fmt.Errorf("bubblewrap does not work here (%w): allow the server's user to make user namespaces, in a container also uncover /proc, and restart the server", err)
	}
	return path, nil
}

func (l *Launcher) probeLandlock() (int, error) {
	abi, err := kernelLandlock()
	if err == nil {
		err = l.probe(wall{Status: Status{Kind: landlocked}, abi: abi})
	}
	if err != nil {
		return 0, fmt.Errorf("this system has no working Landlock (%w): it needs Linux 5.13 or later, with landlock in the lsm= boot option", err)
	}
	return abi, nil
}

// probe takes every step of a start but the last, since there may be no program to run.
func (l *Launcher) probe(w wall) error {
	view := newView(nil, l.options.Private)
	child, err := launch(w, view.mounts(), &plan{Kind: w.Kind, ABI: w.abi, ReadOnly: view.paths, Dir: "/"}, Command{})
	if err != nil {
		return err
	}
	if child.listener != nil {
		_ = child.listener.Close()
	}
	if exit := child.wait(); exit.Code != 0 {
		return fmt.Errorf("a trial ended with status %d", exit.Code)
	}
	return nil
}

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
