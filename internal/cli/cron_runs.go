package cli

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"bulkhead/internal/cron"
	"bulkhead/internal/spawn"
)

const runPollInterval = 250 * time.Millisecond

func (v *invocation) newCronRun() *cobra.Command {
	var detach bool
	cmd := v.profileVerb("run PROFILE JOB", "Run a job now, and show how it ended", "cron run acme digest", 2, func(ctx context.Context, args []string) error {
		var run cron.JobRun
		if err := v.api.call(ctx, http.MethodPost, jobPath(args, "run"), nil, &run); err != nil {
			return err
		}
		if v.api.offline {
			v.note("No server is running, so the run begins when one starts.")
		}
		if detach || v.api.offline {
			v.line("%s: queued", run.ID)
			v.result(run)
			return nil
		}
		return v.awaitJobRun(ctx, args[0], run)
	})
	cmd.Flags().BoolVar(&detach, "no-wait", false, "return once the run is stored")
	return cmd
}

func (v *invocation) awaitJobRun(ctx context.Context, profile string, run cron.JobRun) error {
	for run.Status == cron.Running {
		if !spawn.Sleep(ctx, runPollInterval) {
			v.note("The run goes on; `bulkhead cron runs` shows it.")
			return errInterrupted
		}
		if err := v.api.get(ctx, profilePath(profile, "jobs", run.JobID, "runs", run.ID), &run); err != nil {
			return err
		}
	}
	if run.Status == cron.Failed {
		return &problem{Code: run.Code, Detail: "the run failed: " + run.Error, Items: []cron.JobRun{run}}
	}
	v.line("%s", run.Output)
	v.result(run)
	return nil
}

func (v *invocation) newCronRuns() *cobra.Command {
	var limit *uint32
	cmd := v.profileVerb("runs PROFILE JOB", "Show a job's runs, the newest first", "cron runs acme digest", 2, func(ctx context.Context, args []string) error {
		return showList(ctx, v, jobPath(args, "runs"), int(*limit), "It has not run yet.", "DUE\tSTATUS\tDELIVERY\tSESSION\tDETAIL", func(run cron.JobRun) []string {
			return []string{timestamp(run.DueAt), run.Summary(), run.Delivery, run.SessionID, brief(runDetail(run), 80)}
		})
	})
	limit = limitFlag(cmd)
	return cmd
}

func runDetail(run cron.JobRun) string { return cmp.Or(run.Error, run.DeliveryError, run.Output) }
