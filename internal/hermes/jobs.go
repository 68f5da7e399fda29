package hermes

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"bulkhead/internal/cron"
	"bulkhead/internal/hermes/adopt"
	"bulkhead/internal/ids"
	"bulkhead/internal/lazy"
)

const jobsFile = "cron/jobs.json"

// Jobs returns those that can be imported, and notes the others. Call it after Skills.
func (p *Profile) Jobs() (jobs []cron.ImportedJob) {
	file := p.json(jobsFile)
	all := file
	if top := recordOf(file); top != nil {
		all = top["jobs"]
	}
	entries, isList := all.([]any)
	byID := recordOf(all)
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		if entry := byID.child(id); entry != nil {
			entry["id"] = cmp.Or(entry.text("id"), id)
		}
		entries = append(entries, byID[id])
	}
	if file != nil && !isList && byID == nil {
		p.note(`left out: %s line 1: want {"jobs": [...]} or a list of jobs`, p.at(jobsFile))
	}
	for i, entry := range entries {
		r := recordOf(entry)
		where := fmt.Sprintf("%s: job %d (%.50s)", p.at(jobsFile), i+1, p.scrub(cmp.Or(r.text("name"), r.text("id"))))
		job, err := p.job(r, func(format string, args ...any) { p.note("%s: %s", where, fmt.Sprintf(format, args...)) })
		if err == nil {
			err = job.Check()
		}
		if err == nil && slices.ContainsFunc(jobs, func(other cron.ImportedJob) bool { return other.ID == job.ID }) {
			err = errors.New("an earlier job has the same id")
		}
		if err != nil {
			p.note("left out: %s: %v", where, err)
		} else {
			jobs = append(jobs, job)
		}
	}
	if len(jobs) > 0 && p.document["timezone"] == nil {
		p.note("Hermes kept the machine's time, and this profile keeps UTC; set its timezone before the jobs start")
	}
	return jobs
}

var jobID = lazy.Regexp(`^[a-z0-9]{8,32}$`)

func (p *Profile) job(r record, note func(format string, args ...any)) (job cron.ImportedJob, err error) {
	job = cron.ImportedJob{
		ID: r.text("id"), Name: r.text("name"), Prompt: strings.TrimSpace(r.text("prompt")), State: cron.Active,
		Schedule: p.scheduleOf(r), CreatedAt: r.time("created_at", p.zone),
	}
	if !jobID.MatchString(job.ID) {
		job.ID = ids.Digest(cmp.Or(job.ID, job.Name+job.Prompt+job.Schedule))[:16]
	}
	job.Anchor = cmp.Or(r.time("last_run_at", p.zone), job.CreatedAt)
	if isOn(r.text("no_agent")) {
		return job, errors.New("it only runs a script, and Bulkhead's jobs are prompts; make one that runs the script in the terminal")
	}
	if p.config.get("cron.catch_up_missed").flag() == false {
		job.IfMissed = "skip"
	}
	times, completed := r.child("repeat").number("times"), r.child("repeat").number("completed")
	switch {
	case r.text("state") == "completed" || times > 0 && completed >= times:
		job.State = cron.Done
	case r.text("state") == "paused" || isOff(r.text("enabled")):
		job.State = cron.Paused
	}
	hold := func(format string, args ...any) {
		if job.State == cron.Active {
			job.State = cron.Paused
		}
		note("it stays paused, since "+format, args...)
	}
	if r.text("script")+r.text("monitor_script")+r.text("monitor_url") != "" {
		hold("its script or monitor was not carried over")
	}
	named := textsOf(r["skills"])
	if len(named) == 0 {
		named = textsOf(r["skill"])
	}
	for _, name := range named {
		if name = name[strings.LastIndexByte(name, '/')+1:]; slices.Contains(p.activeSkills, name) {
			job.Skills = append(job.Skills, name)
		} else {
			hold("its skill %.64s is not among the imported ones", name)
		}
	}
	if job.Prompt == "" && len(job.Skills) > 0 {
		job.Prompt = "Follow the instructions of this job's skills."
	}
	names, usual := textsOf(r["enabled_toolsets"]), p.config.get("platform_toolsets.cron")
	if len(names) == 0 {
		names = usual.list()
	}
	if len(names) > 0 || usual.isSet() {
		job.Toolsets, _ = toolsetsOf(names)
		if lost := slices.DeleteFunc(names, func(name string) bool { own, _ := toolsetsOf([]string{name}); return len(own) > 0 || name == "no_mcp" }); len(lost) > 0 {
			note("it runs without the toolsets %.200s", strings.Join(lost, ", "))
		}
	}
	p.noteBlanks("jobs", job.Name, job.Prompt)
	if job.State != cron.Done && times > 0 && r.child("schedule").text("kind") != "once" {
		note("it had %d runs left, and here it repeats until it is removed", times-completed)
	}
	job.Deliver = deliveryOf(r, note)
	var dropped []string
	for _, key := range []string{"model", "provider", "base_url", "reasoning_effort", "workdir", "context_from", "failure_deliver", "attach_to_session"} {
		if len(textsOf(r[key])) > 0 && !isOff(r.text(key)) {
			dropped = append(dropped, key)
		}
	}
	if len(dropped) > 0 {
		note("not carried over: %s", strings.Join(dropped, ", "))
	}
	return job, nil
}

func (p *Profile) scheduleOf(r record) string {
	schedule := r.child("schedule")
	switch schedule.text("kind") {
	case "interval":
		return fmt.Sprintf("every %dm", schedule.number("minutes"))
	case "once":
		if at := schedule.time("run_at", p.zone); !at.IsZero() {
			return at.In(p.zone).Format(time.RFC3339)
		}
		return schedule.text("run_at")
	case "cron":
		fields := strings.Fields(schedule.text("expr"))
		if len(fields) == 6 { // Hermes has the seconds last, and ticks once a minute
			fields = fields[:5]
		}
		return strings.Join(fields, " ")
	}
	return r.text("schedule")
}

var chatID = lazy.Regexp(`^[-\w.:]*$`)

// deliveryOf returns the first destination that Bulkhead has.
func deliveryOf(r record, note func(format string, args ...any)) (deliver string) {
	for _, target := range textsOf(r["deliver"]) {
		if origin := r.child("origin"); target == "origin" && origin == nil {
			target = "local"
		} else if target == "origin" {
			target = place(origin.text("platform"), place(origin.text("chat_id"), origin.text("thread_id")))
		}
		switch platform, chat, _ := strings.Cut(target, ":"); {
		case target == "local" || target == deliver:
		case deliver == "" && slices.Contains(adopt.Platforms(), strings.ToLower(platform)) && chatID.MatchString(chat):
			deliver = place(strings.ToLower(platform), chat)
		default:
			note("it does not deliver to %.40s; a job has one destination, given by its id on Telegram, Discord or Slack", target)
		}
	}
	return cmp.Or(deliver, "local")
}
