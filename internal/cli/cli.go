// Package cli is the bulkhead command. Most verbs are clients of the API.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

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

var errInterrupted = errors.New("interrupted")

// invocation is one run of the command.
type invocation struct {
	*printer
	terminal Terminal
	input    *input
	api      *client
}

// Main runs a command line and returns its exit status.
func Main(ctx context.Context, args []string, t Terminal) int {
	v := &invocation{printer: &printer{out: t.Out, err: t.Err}, terminal: t, input: newInput(t.In), api: &client{terminal: t}}
	root, parsed := v.newRoot(), false
	root.PersistentPreRun = func(*cobra.Command, []string) { parsed = true }
	root.SetArgs(append([]string{}, args...))
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !parsed {
		err, v.json = usageError{err}, v.json || asksForJSON(args)
	}
	if err == nil {
		err = v.writeErr
	}
	if err == nil {
		return 0
	}
	if !errors.Is(err, syscall.EPIPE) { // the reader has all that it wants
		v.fail(err)
	}
	if _, wrong := errors.AsType[usageError](err); wrong {
		v.note("See `%s --help`.", cmd.CommandPath())
		return 2
	}
	return 1
}

// asksForJSON is for a command line whose flags could not all be parsed.
func asksForJSON(args []string) bool {
	if end := slices.Index(args, "--"); end >= 0 {
		args = args[:end]
	}
	return slices.Contains(args, "--json") || slices.Contains(args, "--json=true")
}

func (v *invocation) newRoot() *cobra.Command {
	root := group(&cobra.Command{
		Use: "bulkhead", Short: "Serve many AI agent profiles from one process",
		Long: `Bulkhead serves many AI agent profiles from one process.

Most verbs are clients of the API. Each works on a data folder (--data), whether or not a
server is running there, or on a server's address (--url) with the token in BULKHEAD_TOKEN or
BULKHEAD_TOKEN_FILE. The exit status is 0 on success, 1 on failure and 2 on wrong usage.`,
		Example: `  bulkhead init
  bulkhead serve
  bulkhead chat assistant "Hello"
  BULKHEAD_TOKEN_FILE=admin.token bulkhead status --url https://bots.example.com`,
		SilenceUsage: true, SilenceErrors: true,
	}, v.newInit(), newServe(v.terminal, v.printer), v.newChat(), v.newStatus(), v.newApply(), v.newProfile(), v.newSecret(), v.newKey(),
		v.newToken(), v.newSession(), v.newApproval(), v.newSkill(), v.newUsage(), v.newTopUp(), v.newCron(), v.newKanban(),
		v.newCurator(), v.newInstall(), v.newConsole(), v.newNodes(), v.newDoctor(), v.newAudit(), v.newPairing(), v.newWhy(), v.newDeliveries(), v.newNotify(), v.newVersion())
	root.AddCommand(v.dataVerbs()...)
	root.SetOut(v.terminal.Out)
	root.SetErr(v.terminal.Err)
	flags := root.PersistentFlags()
	flags.StringVar(&v.api.dataFlag, "data", "", "the data `folder` (BULKHEAD_DATA; default ~/.bulkhead)")
	flags.StringVar(&v.api.urlFlag, "url", "", "a server's `URL` (BULKHEAD_URL), with the token in BULKHEAD_TOKEN")
	flags.BoolVar(&v.json, "json", false, "print one JSON value")
	_ = root.MarkPersistentFlagDirname("data") // declared above

	// Left alone, cobra's own two verbs exit 0 on wrong usage.
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "completion":
			group(cmd).Example = "  source <(bulkhead completion bash)\n  bulkhead completion fish > ~/.config/fish/completions/bulkhead.fish"
		case "help":
			cmd.Example = "  bulkhead help secret set"
			cmd.Args = func(_ *cobra.Command, args []string) error {
				if found, rest, _ := root.Find(args); len(rest) > 0 && found.HasSubCommands() {
					return needVerb(found, rest)
				}
				return nil
			}
		}
	}
	return root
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

// program is how the user starts this command.
func program() string {
	if strings.Contains(os.Args[0], "go-build") {
		return "go run ./cmd/bulkhead"
	}
	return shellQuote(os.Args[0])
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
