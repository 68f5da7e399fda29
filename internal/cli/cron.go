package cli

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"bulkhead/internal/cron"
	"bulkhead/internal/cron/schedule"
)

func (v *invocation) newCron() *cobra.Command {
	change := func(action, short string) *cobra.Command {
		return v.profileVerb(action+" PROFILE JOB", short, "cron "+action+" acme digest", 2, func(ctx context.Context, args []string) error {
			return v.changeJob(ctx, http.MethodPost, jobPath(args, action), nil)
		})
	}
	return group(&cobra.Command{
		Use: "cron", Short: "Schedule jobs", Long: "Schedule jobs. JOB is a job's id or name.",
		Example: "  bulkhead cron create acme 'every weekday at 9am' 'Sum up the news' --name digest --deliver telegram\n  bulkhead cron list acme",
	},
		v.profileVerb("list PROFILE", "Show the jobs, the next one first", "cron list acme", 1, v.listJobs),
		v.newCronCreate(),
		v.profileVerb("show PROFILE JOB", "Show a job with its next times and last run", "cron show acme digest", 2, v.showJob),
		v.newCronEdit(),
		change("pause", "Keep a job from falling due"),
		change("resume", "Go on from a job's next time"),
		v.newCronRun(),
		v.newCronRuns(),
		v.profileVerb("remove PROFILE JOB", "Delete a job with its runs", "cron remove acme digest", 2, v.removeJob),
		v.newCronNext())
}

func jobPath(args []string, rest ...string) string {
	return profilePath(args[0], append([]string{"jobs", args[1]}, rest...)...)
}

// jobFlags declares the flags of a job's fields, and returns a function for those that were given.
func jobFlags(cmd *cobra.Command, more map[string]string) func() map[string]any {
	flags, texts := cmd.Flags(), map[string]*string{}
	for _, set := range []map[string]string{more, {
		"name":      "the job's `name` (default: the start of its prompt)",
		"deliver":   "`where` results go: local (nowhere; the default), telegram, discord or slack (its home chat), or PLATFORM:CHAT[:THREAD]",
		"timezone":  "an IANA `zone`, if not the profile's",
		"if-missed": "the `policy` after downtime: catch_up (the default) or skip",
		"timeout":   "the longest `duration` of a run (default 30m)",
	}} {
		for name, help := range set {
			texts[name] = flags.String(name, "", help)
		}
	}
	skills := flags.StringSlice("skill", nil, "the `names` of skills to give each run; '' for none")
	completeFlag(cmd, "if-missed", oneOf("catch_up", "skip"))
	return func() map[string]any {
		given := map[string]any{}
		for name, text := range texts {
			if flags.Changed(name) {
				given[strings.ReplaceAll(name, "-", "_")] = *text
			}
		}
		if flags.Changed("skill") {
			given["skills"] = append([]string{}, *skills...)
		}
		return given
	}
}

func (v *invocation) newCronCreate() *cobra.Command {
	var given func() map[string]any
	cmd := v.profileVerb("create PROFILE SCHEDULE PROMPT", "Schedule a job, and show its next three times",
		"cron create acme 'in 2h' 'Remind me to call the bank' --deliver telegram:1001", 3, func(ctx context.Context, args []string) error {
			fields := given()
			fields["schedule"], fields["prompt"] = args[1], args[2]
			return v.changeJob(ctx, http.MethodPost, profilePath(args[0], "jobs"), fields)
		})
	cmd.Aliases, given = []string{"add"}, jobFlags(cmd, nil)
	return cmd
}

func (v *invocation) newCronEdit() *cobra.Command {
	var given func() map[string]any
	cmd := v.profileVerb("edit PROFILE JOB", "Change what the flags name", "cron edit acme digest --schedule '0 8 * * 1-5'", 2, func(ctx context.Context, args []string) error {
		if len(given()) == 0 {
			return usagef("give a flag for what to change, such as --schedule or --prompt")
		}
		return v.changeJob(ctx, http.MethodPatch, jobPath(args), given())
	})
	given = jobFlags(cmd, map[string]string{"schedule": "the new `schedule`", "prompt": "the new `prompt`"})
	return cmd
}

func (v *invocation) changeJob(ctx context.Context, method, path string, body any) error {
	var job cron.Job
	if err := v.api.call(ctx, method, path, body, &job); err != nil {
		return err
	}
	v.printJob(&job)
	if job.State == cron.Active && job.Deliver == "local" {
		v.note("Its results are only recorded, for `bulkhead cron runs`; --deliver sends them to a chat.")
	}
	if job.State == cron.Active && v.api.offline {
		v.note("No server is running, so no job runs until one starts.")
	}
	return nil
}

func (v *invocation) printJob(job *cron.Job) {
	v.line("%s  %s: %s\nSchedule: %s (%s)\nDeliver:  %s", job.ID, job.Name, job.State, oneLine(job.Schedule), job.Zone, job.Deliver)
	for _, at := range job.NextTimes {
		v.line("Next:     %s", inZone(at, job.Zone))
	}
	v.result(job)
}

func inZone(at time.Time, name string) string {
	if zone, err := schedule.Zone(name); err == nil {
		at = at.In(zone)
	}
	return schedule.Show(at)
}

func (v *invocation) showJob(ctx context.Context, args []string) error {
	var job cron.Job
	if err := v.api.get(ctx, jobPath(args), &job); err != nil {
		return err
	}
	v.printJob(&job)
	v.line("Person:   %s\nSkills:   %s\nTimeout:  %s\nMissed:   %s", job.Person, cmp.Or(strings.Join(job.Skills, ", "), "-"), job.Timeout, job.IfMissed)
	if last := job.LastRun; last != nil {
		v.line("Last run: %s, %s, delivery %s: %s", inZone(last.DueAt, job.Zone), last.Summary(), last.Delivery, brief(runDetail(*last), 200))
	}
	v.line("\n%s", job.Prompt)
	return nil
}

func (v *invocation) listJobs(ctx context.Context, args []string) error {
	found, err := list[*cron.Job](ctx, v.api, profilePath(args[0], "jobs"), 0)
	if err != nil {
		return err
	}
	cron.SortJobs(found.Items)
	printTable(v.printer, found.Items, "There are no jobs; `bulkhead cron create` makes one.", "ID\tNAME\tSTATE\tSCHEDULE\tNEXT\tLAST RUN\tDELIVERY", func(job *cron.Job) []string {
		var next, last, delivery string
		if job.NextRunAt != nil {
			next = inZone(*job.NextRunAt, job.Zone)
		}
		if job.LastRun != nil {
			last, delivery = job.LastRun.Summary(), job.LastRun.Delivery
		}
		return []string{job.ID, brief(job.Name, 30), job.State, brief(job.Schedule, 30), next, last, delivery}
	})
	v.result(found)
	return nil
}

func (v *invocation) removeJob(ctx context.Context, args []string) error {
	return v.remove(ctx, jobPath(args), args[1], "removed")
}

func (v *invocation) newCronNext() *cobra.Command {
	var zone, after string
	var count int
	cmd := v.profileVerb("next SCHEDULE", "Show when a schedule would fire", "cron next 'every weekday at 9am' --timezone Europe/Berlin", 1, func(ctx context.Context, args []string) error {
		if count < 1 || count > maxPageItems {
			return usagef("--count must be from 1 to %d", maxPageItems)
		}
		var answer struct {
			Times    []time.Time `json:"times"`
			Timezone string      `json:"timezone"`
		}
		query := url.Values{"spec": {args[0]}, "timezone": {zone}, "after": {after}, "count": {number(count)}}
		if err := v.api.get(ctx, apiPath("schedule")+"?"+query.Encode(), &answer); err != nil {
			return err
		}
		for _, at := range answer.Times {
			v.line("%s", inZone(at, answer.Timezone))
		}
		v.result(answer)
		return nil
	})
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.Flags().StringVar(&zone, "timezone", "UTC", "an IANA `zone`")
	cmd.Flags().StringVar(&after, "after", "", "count from this `time`, in RFC 3339 (default now)")
	cmd.Flags().IntVar(&count, "count", 3, "how many times to show")
	return cmd
}
