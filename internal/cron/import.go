package cron

import (
	"cmp"
	"time"

	"bulkhead/internal/cron/schedule"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// ImportedJob is a job that ran elsewhere.
type ImportedJob struct {
	ID        string    `json:"id" pattern:"^[a-z0-9]{8,32}$"`
	Name      string    `json:"name,omitempty"`
	Schedule  string    `json:"schedule"`
	Prompt    string    `json:"prompt"`
	Deliver   string    `json:"deliver,omitempty"`
	Skills    []string  `json:"skills,omitempty"`
	Toolsets  []string  `json:"toolsets,omitzero" required:"false" doc:"Left out: all of the profile's"`
	IfMissed  string    `json:"if_missed,omitempty"`
	State     string    `json:"state" enum:"active,paused,done" doc:"An active one is stored paused, and resumed at the start"`
	Anchor    time.Time `json:"anchor,omitzero" required:"false" doc:"From when an interval counts"`
	CreatedAt time.Time `json:"created_at,omitzero" required:"false"`
}

func (in ImportedJob) job(person profiles.Person) (*Job, error) {
	job := &Job{
		ID: in.ID, Name: clip(in.Name, maxNameRunes-1), State: Paused, Schedule: in.Schedule, Prompt: in.Prompt, Deliver: in.Deliver, Skills: in.Skills, IfMissed: in.IfMissed,
		Person: person.ID, Chat: person.Chat, CreatedAt: cmp.Or(in.CreatedAt, now()), anchor: cmp.Or(in.Anchor, now()),
		authority: authority{Role: person.Role, Authors: map[string]profiles.Role{person.ID: person.Role}, Toolsets: in.Toolsets},
	}
	if in.State == Done {
		job.State = Done
	}
	if err := job.settle(); err != nil {
		return nil, err
	}
	_, err := schedule.Parse(job.Schedule, time.UTC, job.anchor)
	return job, err
}

// Check returns why the job cannot be imported into any profile.
func (in ImportedJob) Check() error {
	_, err := in.job(profiles.Person{})
	return err
}

// Import stores a job of the desk's person, paused or done.
func (d *Desk) Import(tx *store.Tx, in ImportedJob) error {
	job, err := in.job(d.person)
	if err != nil {
		return err
	}
	if err := d.checkRoom(tx, job); err != nil {
		return err
	}
	job.Zone = d.settings.Location().String()
	return job.save(tx)
}
