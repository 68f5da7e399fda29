package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"bulkhead/curator"
	"bulkhead/internal/skills"
	"bulkhead/internal/spawn"
)

const curatorPoll = 200 * time.Millisecond

func curationPath(profile string, rest ...string) string {
	return profilePath(profile, append([]string{"curator", "runs"}, rest...)...)
}

func (v *invocation) newCurator() *cobra.Command {
	verb := func(use, short, example string, run func(context.Context, []string) error) *cobra.Command {
		most := strings.Count(use, " ")
		return &cobra.Command{
			Use: use, Short: short, Example: strings.TrimRight("  bulkhead curator "+strings.Fields(use)[0]+" acme "+example, " "),
			Args: takes(most-strings.Count(use, "["), most), ValidArgsFunction: v.completeProfile, RunE: v.run(run),
		}
	}
	var dry, noWait, force bool
	decision := func(name, short string) *cobra.Command {
		use := name + " PROFILE ID"
		if name == "accept" {
			use += " [SKILL]"
		}
		return verb(use, short, "k3m5x7q2w4e6r2t5", func(ctx context.Context, args []string) error {
			var body any
			if force {
				body = map[string]bool{"force": true}
			} else if len(args) > 2 {
				body = map[string][]string{"only": args[2:]}
			}
			var run curator.Curation
			if err := v.api.call(ctx, http.MethodPost, curationPath(args[0], args[1], name), body, &run); err != nil {
				return err
			}
			v.printCuration(args[0], run, false)
			return nil
		})
	}
	care := func(name, short, done string) *cobra.Command {
		return verb(name+" PROFILE NAME", short, "release-notes", func(ctx context.Context, args []string) error {
			var skill skills.Skill
			if err := v.api.call(ctx, http.MethodPost, skillPath(args[0], args[1], name), nil, &skill); err != nil {
				return err
			}
			v.line("%s: %s", skill.Name, done)
			v.result(skill)
			return nil
		})
	}
	run := verb("run PROFILE", "Age and review the skills now, and print the report", "--dry-run",
		func(ctx context.Context, args []string) error { return v.runCurator(ctx, args[0], dry, !noWait) })
	run.Flags().BoolVar(&dry, "dry-run", false, "report what the run would do, and change nothing")
	run.Flags().BoolVar(&noWait, "no-wait", false, "leave the review running on the server")
	undo := decision("undo", "Take back the changes that a run applied")
	undo.Flags().BoolVar(&force, "force", false, "also over later changes to the same skills, which stay in their history")
	return group(&cobra.Command{
		Use: "curator", Short: "Review the skills that the agent made, and decide on changes to them",
		Example: "  bulkhead curator status acme\n  bulkhead curator run acme --dry-run",
	},
		verb("status PROFILE", "Show the next run, the open proposals, and which skills the curator may touch", "", v.curatorStatus),
		run,
		verb("runs PROFILE", "List the runs, newest first", "", v.listCurations),
		verb("report PROFILE [ID]", "Print a run's report with its diffs; without an id, the last", "", v.showCuration),
		decision("accept", "Apply the changes that a run proposed, or only those to one skill"), decision("reject", "Turn down the changes that a run proposed"), undo,
		care("pin", "Keep the curator off a skill", "pinned"), care("unpin", "Take a skill's pin off", "unpinned"),
		care("adopt", "Hand a skill over to the curator", "handed over to the curator"),
		verb("restore PROFILE NAME", "Bring back an archived skill", "release-notes", v.restoreSkill))
}

func (v *invocation) curatorStatus(ctx context.Context, args []string) error {
	var o curator.Overview
	if err := v.api.get(ctx, profilePath(args[0], "curator"), &o); err != nil {
		return err
	}
	next := "none scheduled"
	if !o.NextRunAt.IsZero() {
		next = "not before " + timestamp(o.NextRunAt)
	}
	v.line("Review: %s\nNext run: %s\nProposals: %s\n", o.Review, next, cmp.Or(strings.Join(o.Proposals, ", "), "none"))
	printTable(v.printer, o.Skills, "The profile has no skill of its own.", "SKILL\tSTATE\tLEFT ALONE BECAUSE", func(s skills.Care) []string {
		return []string{s.Name, s.State, s.Protected}
	})
	v.result(o)
	return nil
}

func (v *invocation) runCurator(ctx context.Context, profile string, dry, wait bool) error {
	var run curator.Curation
	if err := v.api.call(ctx, http.MethodPost, curationPath(profile), map[string]bool{"dry_run": dry}, &run); err != nil {
		return err
	}
	// With no server, the review runs in this process.
	for run.Running() && (wait || v.api.offline) {
		if !spawn.Sleep(ctx, curatorPoll) {
			return fmt.Errorf("stopped waiting for the run %s", run.ID)
		}
		if err := v.api.get(ctx, curationPath(profile, run.ID), &run); err != nil {
			return err
		}
	}
	if run.Error != "" {
		return &problem{Code: run.Code, Detail: describeCuration(profile, run), Items: []curator.Curation{run}}
	}
	v.printCuration(profile, run, true)
	return nil
}

func (v *invocation) listCurations(ctx context.Context, args []string) error {
	return showList(ctx, v, curationPath(args[0]), 0, "The curator has not run yet.", "ID\tSTARTED\tCAUSE\tSTATUS\tTRANSITIONS\tCHANGES\tERROR", func(r curator.Curation) []string {
		if r.DryRun {
			r.Cause += " (dry)"
		}
		return []string{r.ID, timestamp(r.StartedAt), r.Cause, r.Status, number(len(r.Transitions)), number(len(r.Changes)) + " " + r.ChangeSet, brief(r.Error, 60)}
	})
}

func (v *invocation) showCuration(ctx context.Context, args []string) error {
	if len(args) == 1 {
		last, err := list[curator.Curation](ctx, v.api, curationPath(args[0]), 1)
		if err != nil {
			return err
		}
		if len(last.Items) == 0 {
			return fmt.Errorf("the curator has not run yet; `bulkhead curator run %s` starts it", args[0])
		}
		args = append(args, last.Items[0].ID)
	}
	var run curator.Curation
	if err := v.api.get(ctx, curationPath(args[0], args[1]), &run); err != nil {
		return err
	}
	v.printCuration(args[0], run, true)
	return nil
}

func describeCuration(profile string, run curator.Curation) string {
	return run.Describe("bulkhead curator %s " + profile + " %s")
}

func (v *invocation) printCuration(profile string, run curator.Curation, whole bool) {
	v.line("%s", describeCuration(profile, run))
	if whole && run.Summary != "" {
		v.line("\nThe review says: %s", run.Summary)
	}
	for _, change := range run.Changes {
		if whole {
			v.print("\n" + change.Diff)
		}
	}
	v.result(run)
}
