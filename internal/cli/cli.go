// Package cli is the bulkhead command. Every verb but serve is a client of the API.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// Terminal is what the command has of its process.
type Terminal struct {
	In       io.Reader
	Out, Err io.Writer
	Getenv   func(name string) string
}

// usageError is wrong usage, which exits 2.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Main runs a command line and returns its exit status.
func Main(ctx context.Context, args []string, t Terminal) int {
	root := &cobra.Command{Use: "bulkhead", SilenceUsage: true, SilenceErrors: true}
	root.AddCommand(newServe(t))
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(t.Err, "bulkhead:", err)
	if _, wrong := errors.AsType[usageError](err); wrong {
		return 2
	}
	return 1
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}

// dataDir returns the data folder as an absolute path: the given one, or else ~/.bulkhead.
func (t Terminal) dataDir(given string) (string, error) {
	if given != "" {
		return filepath.Abs(given)
	}
	home := t.Getenv("HOME")
	if home == "" {
		return "", usagef("HOME is not set, so name the data folder with --data")
	}
	return filepath.Join(home, ".bulkhead"), nil
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
