package sandbox

import (
	"errors"
	"fmt"
	"os"
	"runtime"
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
	path := l.Find("bwrap")
	if path == "" {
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

// Try reports on a value of the `sandbox` setting, for no profile. Unlike Status it starts a trial each time.
func (l *Launcher) Try(setting string) Status {
	fresh := &Launcher{options: l.options}
	fresh.bwrap, fresh.landlockABI = fresh.probeBubblewrap, fresh.probeLandlock
	now := fresh.choose(setting).Status
	if inForce := l.choose(setting).Status; inForce.Kind != now.Kind {
		return Status{Kind: inForce.Kind, Reason: "this host has changed since the server chose that, and would now give " + now.Kind + ": restart the server"}
	}
	return now
}
