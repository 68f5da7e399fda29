package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"bulkhead/internal/hermes"
	"bulkhead/internal/hermes/adopt"
	"bulkhead/kanban"
	"bulkhead/profiles"
)

// arrivals is what a server has, and where each came from.
type arrivals struct {
	Profiles []adopt.ProfileArrival `json:"profiles"`
	Boards   []kanban.BoardArrival  `json:"boards"`
}

// importResult is what became of one profile or board, or in a dry run would.
type importResult struct {
	Kind       string         `json:"kind"`
	Name       string         `json:"name"`
	Outcome    string         `json:"outcome"` // created, updated, unchanged or failed; in a dry run, create, update or failed
	Error      string         `json:"error,omitempty"`
	Bots       []string       `json:"bots,omitempty"`
	Found      map[string]int `json:"found,omitempty"`
	Added      map[string]int `json:"added,omitempty"`
	Notes      []string       `json:"notes,omitempty"`
	NotCarried []string       `json:"not_carried_over,omitempty"`
}

const importFailed = "failed"

func (v *invocation) newImportHermes() *cobra.Command {
	cmd := &cobra.Command{
		Use: "hermes DIR", Short: "Bring in the profiles and boards of a Hermes Agent home, with their bots and jobs paused",
		Example: "  bulkhead import hermes ~/.hermes --dry-run\n  bulkhead import hermes ~/.hermes\n  bulkhead import hermes /srv/acme --as default=acme", Args: takes(1, 1),
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "print the plan, and change nothing")
	renames := cmd.Flags().StringToString("as", nil, "give a profile another name, as `OLD=NEW`")
	cmd.RunE = v.run(func(ctx context.Context, args []string) error {
		for _, name := range *renames {
			if !profiles.ValidName(name) {
				return usagef("--as takes OLD=NEW, where NEW has up to 64 lower-case letters, digits, - and _")
			}
		}
		home, err := hermes.Open(args[0], *renames)
		if err != nil {
			return err
		}
		defer home.Close()
		run := &hermesImport{invocation: v, home: home, dryRun: *dryRun}
		if err := run.all(ctx); ctx.Err() != nil {
			return fmt.Errorf("%w; run the same command again to go on", errInterrupted)
		} else if err != nil {
			return err
		}
		return run.conclude()
	})
	return cmd
}

func (r *hermesImport) all(ctx context.Context) error {
	r.api.create = !r.dryRun
	if entries, _ := os.ReadDir(r.api.folder); !r.dryRun || r.api.folder == "" || len(entries) > 0 { // a dry run makes no folder
		if err := r.api.get(ctx, apiPath("imports"), &r.before); err != nil {
			return err
		}
	}
	// Every profile comes before any conversation, which may have come through another's bot.
	var ready []func() error
	for _, p := range r.home.Profiles {
		result := &importResult{Kind: "profile", Name: p.Name, Found: map[string]int{}, Added: map[string]int{}}
		r.results = append(r.results, result)
		if err := result.settle(r.create(ctx, p, result)); err != nil {
			return err
		}
		ready = append(ready, func() error {
			defer r.show(result)
			if result.Outcome == importFailed {
				return nil
			}
			defer func() { result.Notes, result.NotCarried = append(p.Notes(), result.Notes...), p.NotCarried() }()
			return result.settle(r.fill(ctx, p, result))
		})
	}
	for _, fill := range ready {
		if err := fill(); err != nil {
			return err
		}
	}
	for _, b := range r.home.Boards {
		result := &importResult{Kind: "board", Name: b.Name, Found: map[string]int{}, Added: map[string]int{}}
		if err := result.settle(r.board(ctx, b, result)); err != nil {
			return err
		}
		if result.Notes = append(b.Notes(), result.Notes...); result.Outcome != "" || len(result.Notes) > 0 {
			r.results = append(r.results, result)
			r.show(result)
		}
	}
	return nil
}

// partFailure stops one profile or board, and no other.
type partFailure struct{ error }

// settle returns an error that the rest of the import would meet too.
func (result *importResult) settle(err error) error {
	_, own := errors.AsType[partFailure](err)
	if status := statusOf(err); own || status == 400 || status == 409 || status == 413 || status == 422 {
		result.Outcome, result.Error = importFailed, err.Error()
		return nil
	}
	if result.Outcome == "unchanged" && len(result.Added) > 0 {
		result.Outcome = "updated"
	}
	return err
}

func (r *hermesImport) show(result *importResult) {
	outcome := map[string]string{"create": "would be created", "update": "is here already, and would get only what is new", "": "nothing to import"}[result.Outcome]
	if outcome == "" {
		outcome = result.Outcome
	}
	r.line("%s %s: %s", result.Kind, result.Name, strings.TrimSuffix(outcome+": "+result.Error, ": "))
	counts := result.Added
	if r.dryRun {
		counts = result.Found
	}
	var parts []string
	for _, kind := range []string{adopt.Secrets, adopt.Notes, adopt.Pairings, adopt.Skills, adopt.Jobs, adopt.Messages, "tasks"} {
		if counts[kind] > 0 {
			parts = append(parts, fmt.Sprint(kind, ": ", counts[kind]))
		}
	}
	if len(result.Bots) > 0 {
		parts = append(parts, "bots: "+strings.Join(result.Bots, " "))
	}
	if len(parts) > 0 {
		r.line("  %s", strings.Join(parts, ", "))
	}
	for _, note := range result.Notes {
		r.line("  - %s", oneLine(note))
	}
	if len(result.NotCarried) > 0 {
		r.line("  Not carried over:")
	}
	for _, setting := range result.NotCarried {
		r.line("    %s", oneLine(setting))
	}
	r.line("")
}

func (r *hermesImport) conclude() error {
	for _, note := range r.home.Notes {
		r.line("- %s\n", oneLine(note))
	}
	for _, cause := range r.home.Unread { // once more, or they would be lost among the notes
		r.warn("%s", oneLine(cause))
	}
	start, imported := r.api.commandLine("import start"), r.imported()
	switch {
	case r.dryRun:
		r.line("Nothing was changed. To import, run this again without --dry-run.")
	case len(imported) > 0:
		r.line("Try a profile now, also while Hermes runs:\n  %s", r.api.commandLine("chat "+imported[0]))
		r.line("What is new is paused: bots, jobs, boards and the curator. Stop Hermes, and then start them all with:\n  %s", start)
	}
	var failed []string
	for _, result := range r.results {
		if result.Outcome == importFailed {
			failed = append(failed, "\n  "+result.Kind+" "+result.Name+": "+oneLine(result.Error))
		}
	}
	r.result(struct {
		DryRun bool            `json:"dry_run"`
		Items  []*importResult `json:"items"`
		Notes  []string        `json:"notes,omitempty"`
		Failed int             `json:"failed"`
		Start  string          `json:"start"`
	}{r.dryRun, r.results, r.home.Notes, len(failed), start})
	if len(failed) > 0 {
		return &problem{Code: "import_incomplete", Detail: "these cannot be imported; mend them and run the same command again, which repeats nothing:" + strings.Join(failed, "")}
	}
	return nil
}

// imported names the profiles of the home that the server has, or would have.
func (r *hermesImport) imported() (names []string) {
	for _, result := range r.results {
		if result.Kind == "profile" && (result.Outcome != importFailed || slices.ContainsFunc(r.before.Profiles, func(a adopt.ProfileArrival) bool {
			return a.Name == result.Name && a.Source == r.home.Source
		})) {
			names = append(names, result.Name)
		}
	}
	return names
}
