package cron

import (
	"context"
	"strings"

	"bulkhead/internal/audit"
	"bulkhead/internal/cron/schedule"
	"bulkhead/internal/fault"
	"bulkhead/internal/ids"
	"bulkhead/internal/lazy"
	"bulkhead/internal/runs"
)

const (
	shownRuns = 10
	usageText = "`/cron` lists the jobs.\n`/cron add every weekday at 9am | Tell me the weather` makes one.\n" +
		"`/cron pause JOB`, and likewise `resume`, `remove`, `run` and `runs`, take a name or an id.\n`/cron next SCHEDULE` shows when a schedule would fire."
)

var (
	verbPattern = lazy.Regexp(`(?s)^(\S*)\s*(.*)$`)
	// A schedule ends at a bar or the end of its line, or is in quotes.
	addPattern = lazy.Regexp(`(?s)^(?:["“]([^"”]+)["”]\s*\|?|([^|\n]+)[|\n])\s*(.+)$`)
)

// Command returns /cron.
func (j *Jobs) Command() runs.Command {
	return runs.Command{Name: "cron", Help: "List, add and change scheduled jobs", Run: func(ctx context.Context, request runs.Request) (string, error) {
		d, err := j.deskInRun(ctx, request.Session)
		if err != nil {
			return "", err
		}
		words := verbPattern.FindStringSubmatch(request.Arguments)
		// What it makes has the same id if a crash runs the command again.
		return d.obey(ctx, strings.ToLower(words[1]), words[2], ids.Digest(request.Session, request.ID)[:16])
	}}
}

func (d *Desk) obey(ctx context.Context, verb, rest, newID string) (string, error) {
	switch change := d.changeNamed(verb); {
	case verb == "" || verb == "list":
		text, err := d.describeAll(ctx)
		return text + " `/cron help` says what you can do.", err
	case rest == "":
	case verb == "add" || verb == "create":
		parts := addPattern.FindStringSubmatch(rest)
		if parts == nil {
			return "", fault.New(fault.Invalid, "invalid_job", "put a bar between the schedule and the prompt, as in `/cron add in 2h | Remind me to stretch`")
		}
		job, err := d.Get(ctx, newID)
		if fault.As(err) != nil {
			job, err = d.create(ctx, newID, JobFields{Schedule: new(parts[1] + parts[2]), Prompt: new(unquote(parts[3]))})
		}
		return d.done(ctx, "create", job, err)
	case verb == "next":
		parsed, err := schedule.New(unquote(rest), d.settings.Location(), now())
		if err != nil {
			return "", err
		}
		return showTimes(parsed.Times(now(), 3)) + ".\n" + timeNow(d.settings.Location()), nil
	case verb == "run":
		run, err := d.start(ctx, unquote(rest), newID)
		if err != nil {
			return "", err
		}
		d.audit(ctx, verb, run.JobID)
		return "It is running. Its result goes where the job delivers.", nil
	case verb == "runs":
		return d.describeRuns(ctx, unquote(rest))
	case change != nil:
		job, err := change(ctx, unquote(rest))
		return d.done(ctx, verb, job, err)
	}
	return usageText, nil
}

func unquote(text string) string {
	if inner := strings.Trim(text, `"“”`); !strings.ContainsAny(inner, `"“”`) {
		return inner
	}
	return text
}

func (d *Desk) done(ctx context.Context, action string, job *Job, err error) (string, error) {
	if err != nil {
		return "", err
	}
	d.audit(ctx, action, job.ID)
	return d.confirm(action, job), nil
}

func (d *Desk) audit(ctx context.Context, action, jobID string) {
	entry := audit.Entry{Actor: d.person.ID, Action: "job." + action, ProfileID: d.scope.ID(), Profile: d.scope.Name(), Target: jobID, Outcome: audit.Done}
	if err := d.options.Audit.Record(ctx, &entry); err != nil {
		d.options.Log.ErrorContext(ctx, "cannot record a change in the audit log", "action", entry.Action, "error", err)
	}
}

func (d *Desk) describeRuns(ctx context.Context, name string) (string, error) {
	job, err := d.find(ctx, name)
	if err != nil {
		return "", err
	}
	found, err := d.Runs(ctx, job.ID, 0, shownRuns)
	if len(found) == 0 {
		return "It has not run yet.", err
	}
	lines := make([]string, len(found))
	for i, run := range found {
		lines[i] = "- " + d.describeRun(job, run)
	}
	return strings.Join(lines, "\n"), err
}
