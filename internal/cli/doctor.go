package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"bulkhead/api"
	"bulkhead/internal/app"
	"bulkhead/internal/spawn"
	"bulkhead/profiles"
	"bulkhead/secrets"
)

const (
	checksAtOnce = 32
	// After this many profiles in a row have run into the timeout, the rest would only do the same.
	maxTimeoutsInARow = 2 * checksAtOnce
	// The server's own checks follow one another, each with the timeout.
	serverChecks = 7
)

// examination is one run of the doctor.
type examination struct {
	*invocation
	server   app.Config // how one would be started
	database string
	timeout  profiles.Duration
	found    []api.Diagnosis
}

func (v *invocation) newDoctor() *cobra.Command {
	e := &examination{invocation: v}
	cmd := &cobra.Command{
		Use: "doctor [PROFILE...]", Short: "Check the installation and each profile, and say how to fix what is wrong",
		Long: `Check the database, keys, nodes, sandbox and Chromium, and the models, MCP servers and bots of
the named profiles or of all. Each model gets one small call; no message is sent and nothing is repaired.

If no server runs, give this command the flags or variables that serve gets, and it says why none
would start. The exit status is 1 if a check fails, and 0 if there are only warnings.`,
		Example: "  bulkhead doctor\n  bulkhead doctor acme --url https://bots.example.com\n  bulkhead doctor --data /var/lib/bulkhead --config profiles.yaml --json",
		Args:    takes(0, maxPageItems), ValidArgsFunction: v.completeProfile,
	}
	flags := cmd.Flags()
	flags.TextVar(&e.timeout, "timeout", profiles.Duration(api.DefaultCheckTimeout), "the `duration` that each check may take, from 1s to 1m")
	flags.StringVar(&e.database, "database", "", "the PostgreSQL `URL` that serve gets")
	flags.StringVar(&e.server.ConfigFile, "config", "", "the `file` of profile documents that serve gets")
	flags.StringVar(&e.server.Listen, "listen", "", "the `host:port` that serve gets")
	tlsFlags(flags, &e.server)
	cmd.RunE = v.run(func(ctx context.Context, names []string) error {
		given := slices.ContainsFunc([]string{"database", "config", "listen", "tls-cert"}, flags.Changed)
		if err := errors.Join(fillFromVariables(cmd.LocalFlags(), v.terminal.Getenv), checkTLSFlags(&e.server)); err != nil {
			return err
		}
		if limit := time.Duration(e.timeout); limit < time.Second || limit > api.MaxCheckTimeout {
			return usagef("--timeout is from 1s to 1m")
		}
		if slices.ContainsFunc(names, func(name string) bool { return !profiles.ValidName(name) }) {
			return usagef("an argument is not a profile's name, which has only a-z, 0-9, - and _")
		}
		work := spawn.NewGroup(ctx, nil)
		defer work.Stop(nil)
		if e.reach(ctx, given) {
			e.examine(work.Attach(ctx), slices.Compact(slices.Sorted(slices.Values(names))))
		}
		if ctx.Err() != nil {
			return errInterrupted
		}
		return v.printDiagnoses(e.found)
	})
	return cmd
}

func (e *examination) add(check, level, detail, fix string) {
	e.found = append(e.found, api.Diagnosis{Check: check, Level: level, Detail: detail, Fix: fix})
}

// within gives up on a server that has not answered in the time for so many checks.
func (e *examination) within(ctx context.Context, checks int, ask func(context.Context) error) error {
	limit := time.Duration(checks)*time.Duration(e.timeout) + 5*time.Second
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := ask(limited)
	if err != nil && ctx.Err() == nil && limited.Err() != nil {
		return fmt.Errorf("the server at %s gave no answer in %v", e.api.url, limit)
	}
	return err
}

// reach reports whether there is an API to ask: a server's, or else that of the folder, opened here.
func (e *examination) reach(ctx context.Context, flagsGiven bool) bool {
	c := e.api
	var info serverInfo
	var silence error
	greet := func(ctx context.Context) (err error) { info, err = c.server(ctx); return err }
	if c.folder == "" || c.findServer() {
		if silence = e.within(ctx, 1, greet); silence == nil {
			e.add("server", api.Sound, fmt.Sprintf("Bulkhead %s is running", info.Version), "")
			if flagsGiven {
				e.warn("a server is running, so its own settings are checked in place of the flags; `bulkhead apply --dry-run -f FILE` checks a file")
			}
			return true
		}
	}
	if c.folder == "" {
		e.add("server", api.Failure, silence.Error(), "if it does not start, run `bulkhead doctor --data FOLDER` on its host, with its variables")
		return false
	}
	c.token, c.database = secrets.Value{}, secrets.NewValue(e.database) // a server that was killed leaves its address behind
	e.server.DataDir, e.server.Database, e.server.Getenv = c.folder, c.database, e.terminal.Getenv
	found, ready := app.Examine(ctx, e.server, time.Duration(e.timeout))
	if e.found = found; !ready {
		e.add("profiles", api.Warning, "they were not checked, since the data cannot be opened as it is", "see to the findings above, and run this again")
		return false
	}
	switch err := c.connect(ctx); {
	case err != nil:
		e.add("server", api.Failure, "cannot open the data: "+err.Error(), "remove that cause, which would stop `bulkhead serve` too")
		return false
	case c.offline:
		e.add("server", api.Warning, "none is running on "+c.folder, "start it with `"+c.commandLine("serve")+"`")
	case silence != nil:
		e.add("server", api.Failure, "one holds the folder, but does not answer: "+silence.Error(), "read its log, and restart it")
		return false
	}
	return true
}

func (e *examination) examine(ctx context.Context, names []string) {
	var own page[api.Diagnosis]
	query := url.Values{"timeout": {e.timeout.String()}, "profiles": {strings.Join(names, ",")}}
	err := e.within(ctx, serverChecks, func(ctx context.Context) error { return e.api.get(ctx, apiPath("doctor")+"?"+query.Encode(), &own) })
	if e.found = append(e.found, own.Items...); statusOf(err) == http.StatusForbidden {
		e.add("server", api.Warning, "its database, keys and sandbox were not checked", "use an admin token, or --data on its host")
	} else if err != nil {
		e.add("server", api.Failure, err.Error(), "read its log")
	}
	if len(names) == 0 {
		err := e.within(ctx, 1, func(ctx context.Context) error {
			all, err := list[profileView](ctx, e.api, apiPath("profiles"), 0)
			for _, profile := range all.Items {
				names = append(names, profile.Name)
			}
			return err
		})
		if err != nil {
			e.add("profiles", api.Failure, "cannot list them: "+err.Error(), "see to the findings above, or name the profiles to check")
		} else if len(names) == 0 {
			e.add("profiles", api.Warning, "there is none yet", "run `bulkhead init`, or `bulkhead apply -f FILE`")
		}
	}
	found := make([][]api.Diagnosis, len(names))
	var next, timeouts atomic.Int64
	_ = spawn.Each(ctx, "cli.doctor", min(checksAtOnce, len(names)), func(ctx context.Context, _ int) { // fails only on an interrupt
		for i := int(next.Add(1)) - 1; i < len(names); i = int(next.Add(1)) - 1 {
			if timeouts.Load() >= maxTimeoutsInARow {
				found[i] = []api.Diagnosis{{Check: "profile", Level: api.Warning, Detail: "not checked, since so many in a row ran into the timeout", Fix: "see to the failures and run this again, or name the profiles to check"}}
				continue
			}
			began := time.Now()
			if found[i] = e.examineProfile(ctx, names[i]); time.Since(began) >= time.Duration(e.timeout) {
				timeouts.Add(1)
			} else {
				timeouts.Store(0)
			}
		}
	})
	e.found = append(e.found, groupDiagnoses(names, found)...)
}

func (e *examination) examineProfile(ctx context.Context, name string) []api.Diagnosis {
	var found page[api.Diagnosis]
	err := e.within(ctx, 2, func(ctx context.Context) error {
		return e.api.call(ctx, http.MethodPost, profilePath(name, "doctor")+"?timeout="+e.timeout.String(), nil, &found)
	})
	if err == nil {
		return found.Items
	}
	fix := "see to the server's findings first, and read its log"
	switch statusOf(err) {
	case http.StatusForbidden:
		fix = "use an admin token, or the profile's owner token"
	case http.StatusNotFound:
		fix = "correct the name; `bulkhead status` lists them"
	}
	return []api.Diagnosis{{Check: "profile", Level: api.Failure, Detail: err.Error(), Fix: fix}}
}
