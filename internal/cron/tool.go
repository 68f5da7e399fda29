package cron

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"

	"bulkhead/internal/ids"
	"bulkhead/internal/llm"
	"bulkhead/internal/tools"
	"bulkhead/profiles"
)

type tool struct{ jobs *Jobs }

// Tool returns the toolset "cronjob".
func (j *Jobs) Tool() tools.Tool { return tool{j} }

func (tool) Toolset() string { return toolset }

func (tool) Spec(context.Context, *profiles.Scope) (llm.ToolSpec, bool) {
	return llm.ToolSpec{
		Name:        "cronjob",
		Description: "Schedule reminders and recurring work. Each run starts with none of this conversation, and its answer is delivered. run runs a job now and returns its result.",
		Parameters: json.RawMessage(`{"type":"object","properties":{"action":{"type":"string","enum":["create","list","update","pause","resume","remove","run"]},` +
			`"job_id":{"type":"string","description":"An id or a name."},"name":{"type":"string"},` +
			`"schedule":{"type":"string","description":"Once: in 2h, at 17:00, tomorrow at 9am, 2030-06-01 09:00. Repeating: every 30m, every weekday at 9am, 0 9 1 * *."},` +
			`"prompt":{"type":"string","description":"All that the run needs to know."},` +
			`"deliver":{"type":"string","description":"origin (this chat, the default), local (nowhere) or PLATFORM:CHAT."},` +
			`"skills":{"type":"array","items":{"type":"string"}},"timezone":{"type":"string","description":"An IANA name, if not the usual zone."}},"required":["action"]}`),
	}, true
}

type arguments struct {
	JobFields
	Action string `json:"action"`
	JobID  string `json:"job_id"`

	// Prompts written for Hermes Agent pass these.
	Repeat tools.Number `json:"repeat"`
	Paused bool         `json:"paused"`
}

func argumentsOf(call tools.Call) (args arguments, err error) {
	err = call.Decode(&args)
	args.Action = strings.ToLower(strings.TrimSpace(args.Action))
	// Models fill in what they do not mean to change.
	for _, field := range []**string{&args.Name, &args.Schedule, &args.Prompt, &args.Deliver, &args.Timezone, &args.IfMissed, &args.Timeout} {
		if *field != nil && strings.TrimSpace(**field) == "" {
			*field = nil
			if len(args.Skills) == 0 {
				args.Skills = nil
			}
		}
	}
	if args.JobID == "" && args.Name != nil && args.Action != "create" {
		args.JobID, args.Name = *args.Name, nil
	}
	if err != nil || args.Action != "create" && args.Action != "update" {
		return args, err
	}
	if args.paused, args.once = args.Paused, args.Repeat == 1; args.Repeat > 1 {
		return args, tools.Refuse("not run: a job cannot count its runs; leave out repeat and remove the job later, or make one job for each time")
	}
	return args, call.Without("script", "monitor", "no_agent", "context_from", "continuity", "enabled_toolsets", "workdir", "attach_to_session", "failure_deliver")
}

// Waits implements tools.Waiter.
func (tool) Waits(call tools.Call) bool {
	args, _ := argumentsOf(call) // Run reports it
	return args.Action == "run"
}

// Touches implements tools.Ordered: runs start after the step's earlier changes, and beside each other.
func (t tool) Touches(call tools.Call) tools.Footprint {
	if t.Waits(call) {
		return tools.Footprint{Reads: []string{toolset, tools.Workspace}}
	}
	return tools.Footprint{Writes: []string{toolset}}
}

func (t tool) Run(ctx context.Context, call tools.Call) (result tools.Result, err error) {
	args, err := argumentsOf(call)
	if err != nil {
		return result, err
	}
	d, err := t.jobs.deskInRun(ctx, call.In.Session)
	if err != nil {
		return result, err
	}
	var job *Job
	switch change := d.changeNamed(args.Action); {
	case args.Action == "list":
		result.Text, err = d.describeAll(ctx)
		return result, err
	case args.Action == "create":
		job, err = d.Create(ctx, args.JobFields)
	case change == nil && args.Action != "update" && args.Action != "run":
		return result, tools.Refuse("action must be create, list, update, pause, resume, remove or run")
	case args.JobID == "":
		return result, tools.Refuse("%s needs a job_id; list has the ids", args.Action)
	case args.Action == "run":
		return d.runInside(ctx, args.JobID)
	case args.Action == "update":
		job, err = d.Update(ctx, args.JobID, args.JobFields)
	default:
		job, err = change(ctx, args.JobID)
	}
	if err != nil {
		return result, err
	}
	return tools.Result{Text: d.confirm(args.Action, job)}, nil
}

// changeNamed returns the change that needs nothing but a job, or nil.
func (d *Desk) changeNamed(action string) func(context.Context, string) (*Job, error) {
	return map[string]func(context.Context, string) (*Job, error){"pause": d.Pause, "resume": d.Resume, "remove": d.Remove}[action]
}

// runInside runs a job within the caller's run, so with no more than that has, and for no longer.
func (d *Desk) runInside(ctx context.Context, name string) (_ tools.Result, err error) {
	job, err := d.find(ctx, name)
	if err != nil {
		return tools.Result{}, err
	}
	run := d.newRun(ids.New(), byTool, now())
	stoppable, release := d.enrol(ctx, run.ID)
	defer func() {
		if release(); err != nil {
			d.wake() // to close its record
		}
	}()
	if err := d.begin(ctx, job, run); err != nil {
		return tools.Result{}, err
	}
	result, err := d.perform(stoppable, run)
	if errors.Is(err, errNoJob) {
		result, err = outcome{code: codeInterrupted, text: errNoJob.Error()}, nil
	}
	if err != nil {
		return tools.Result{}, err
	}
	result.handedTo = d.session
	if err := d.finish(ctx, run, result); err != nil {
		return tools.Result{}, err
	}
	if result.code != "" {
		return tools.Result{Text: "Error: the job failed: " + cmp.Or(d.censor(&JobRun{Code: result.code, Error: result.text}).Error, result.code), Failed: true}, nil
	}
	return tools.Result{Text: result.text, Send: result.files}, nil
}
