package cron

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"bulkhead/internal/cron/schedule"
	"bulkhead/internal/fault"
	"bulkhead/internal/runs"
	"bulkhead/profiles"
)

const (
	maxNameRunes     = 100
	derivedNameRunes = 40
	maxPromptBytes   = 64 << 10
	maxSkills        = 10
	defaultTimeout   = 30 * time.Minute
	longestTimeout   = 24 * time.Hour
)

// JobFields are what a person sets of a job. One that is left out keeps its value or default.
type JobFields struct {
	Name     *string  `json:"name,omitempty" doc:"By default the start of the prompt"`
	Schedule *string  `json:"schedule,omitempty" doc:"Such as 0 9 * * 1-5, every 30m, every weekday at 9am or in 2h. A new job needs it"`
	Prompt   *string  `json:"prompt,omitempty" doc:"A new job needs it"`
	Deliver  *string  `json:"deliver,omitempty" doc:"local, origin, PLATFORM for its home chat, or PLATFORM:CHAT[:THREAD]; PLATFORM is telegram, discord or slack"`
	Skills   []string `json:"skills,omitzero" doc:"Their instructions are given to each run"`
	Timezone *string  `json:"timezone,omitempty" doc:"Empty for the profile's"`
	IfMissed *string  `json:"if_missed,omitempty" doc:"After downtime: catch_up (the default) runs it once, and skip records a miss"`
	Timeout  *string  `json:"timeout,omitempty" doc:"The longest that a run may take; 30m by default"`

	paused, once bool // the tool's: it starts paused; its schedule must not repeat
}

func invalid(format string, args ...any) error {
	return fault.New(fault.Invalid, "invalid_job", format, args...)
}

// apply sets and checks fields. It reports whether they give the job new times.
func (d *Desk) apply(ctx context.Context, job *Job, f JobFields) (retimed bool, err error) {
	scrubber, err := d.options.Secrets.Scrubber(ctx)
	if err != nil {
		return false, err
	}
	was := *job
	for field, value := range map[*string]*string{
		&job.Name: f.Name, &job.Schedule: f.Schedule, &job.Prompt: f.Prompt, &job.Deliver: f.Deliver, &job.Timezone: f.Timezone, &job.IfMissed: f.IfMissed, &job.Timeout: f.Timeout,
	} {
		if value != nil {
			*field = scrubber.Scrub(strings.TrimSpace(*value))
		}
	}
	if f.Skills != nil {
		job.Skills = nil
		for _, name := range f.Skills {
			if name = strings.TrimSpace(name); name != "" && len(job.Skills) <= maxSkills && !slices.Contains(job.Skills, name) {
				job.Skills = append(job.Skills, name)
			}
		}
	}
	if err := job.settle(); err != nil {
		return false, err
	}
	newSkills := !slices.Equal(job.Skills, was.Skills)
	if job.Prompt != was.Prompt || newSkills {
		job.signed(d, job.Prompt != was.Prompt)
	}
	// Sending back an unchanged schedule must not put off "in 2h", or shift an interval.
	rewritten := f.Schedule != nil && (job.Schedule != was.Schedule || job.State == Done) || was.Schedule == ""
	if retimed = rewritten || job.Timezone != was.Timezone; retimed {
		if err := d.retime(job, rewritten); err != nil {
			return false, err
		}
	}
	if f.once {
		if parsed, _, err := job.scheduleIn(d.settings); err != nil || !parsed.Once() {
			return false, cmp.Or(err, invalid("repeat is 1, but the schedule %q repeats; for one run, give one such as in 30m or tomorrow at 9am", job.Schedule))
		}
	}
	if f.paused {
		if job.State == Done {
			return false, isDone(job)
		}
		job.pause()
		retimed = true
	}
	if err := job.permitted(profiles.Person{ID: job.Person, Role: profiles.Lower(job.authority.Role, d.person.Role)}, d.settings); err != nil {
		return false, err
	}
	if job.Deliver != was.Deliver {
		if _, err := d.options.Host.Compose(ctx, job.notice("")); err != nil {
			return false, err
		}
	}
	if newSkills {
		_, err = d.skillsOf(ctx, job)
	}
	return retimed, err
}

// settle fills in defaults, and checks what needs nothing but the job.
func (job *Job) settle() error {
	job.Name = strings.Join(strings.FieldsFunc(cmp.Or(job.Name, clip(job.Prompt, derivedNameRunes)), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
	job.IfMissed, job.Timeout = cmp.Or(job.IfMissed, catchUp), cmp.Or(job.Timeout, profiles.Duration(defaultTimeout).String())
	hasOrigin := job.authority.Session != "" || job.Chat != "" && job.Chat != "api"
	switch word := strings.ToLower(job.Deliver); {
	case word == toOrigin && !hasOrigin:
		return invalid("this job was not made in a chat, so it has no origin; set deliver to local, or to a chat such as telegram:CHAT")
	case word == toOrigin || word == "" && hasOrigin:
		job.Deliver = toOrigin
	case word == "" || word == toNowhere || word == "none":
		job.Deliver = toNowhere
	case word == "api" || word == runs.Owners || strings.Contains(word, ","):
		return invalid("deliver takes origin, local, a platform (telegram, discord or slack) for its home chat, or a chat such as telegram:CHAT")
	}
	switch {
	case job.Prompt == "":
		return invalid("a job needs a prompt, which says what to do at each run")
	case len(job.Prompt) > maxPromptBytes:
		return fault.New(fault.TooLarge, "job_too_large", "a job's prompt can have at most %d KiB; put the rest in a skill", maxPromptBytes>>10)
	case utf8.RuneCountInString(job.Name) > maxNameRunes:
		return invalid("a job's name can have at most %d characters", maxNameRunes)
	case len(job.Skills) > maxSkills:
		return invalid("a job can list at most %d skills", maxSkills)
	case job.IfMissed != catchUp && job.IfMissed != skipMissed:
		return invalid("if_missed must be catch_up or skip")
	case job.timeLimit() < time.Second || job.timeLimit() > longestTimeout:
		return invalid("timeout must be a duration from 1s to 24h, such as 10m")
	}
	return nil
}

// timeLimit is 0 for a timeout that cannot be read.
func (job *Job) timeLimit() time.Duration {
	var limit profiles.Duration
	if limit.UnmarshalText([]byte(job.Timeout)) != nil {
		return 0
	}
	return time.Duration(limit)
}

// retime works out the next time afresh. A paused job stays paused.
func (d *Desk) retime(job *Job, rewritten bool) error {
	zone, err := job.zoneIn(d.settings)
	if err != nil {
		return err
	}
	at := now()
	if rewritten {
		if _, err := schedule.New(job.Schedule, zone, at); err != nil {
			return err
		}
		job.anchor = at
	}
	parsed, err := schedule.Parse(job.Schedule, zone, job.anchor)
	if err != nil || job.State == Paused || job.State == Done && !rewritten {
		return err
	}
	if job.setNext(parsed.Next(at), zone); job.State == Done {
		return fault.New(fault.Invalid, "invalid_schedule", "the time of %q has passed in %s; give the job a new schedule", job.Schedule, zone)
	}
	return nil
}

func clip(text string, limit int) string {
	count := 0
	for i := range text {
		if count++; count > limit {
			return text[:i] + "…"
		}
	}
	return text
}
