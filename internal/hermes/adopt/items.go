package adopt

import (
	"context"
	"fmt"

	"bulkhead/gateway"
	"bulkhead/internal/cron"
	"bulkhead/internal/fault"
	"bulkhead/internal/ids"
	"bulkhead/internal/memory"
	"bulkhead/internal/skills"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// ImportedItems are some of a profile's things.
type ImportedItems struct {
	Source        string                    `json:"source" minLength:"1"`
	Secrets       map[string]string         `json:"secrets,omitempty" writeOnly:"true"`
	Notes         []string                  `json:"memories,omitempty"`
	Pairings      []gateway.ImportedPairing `json:"pairings,omitempty"`
	Skills        []skills.ImportedSkill    `json:"skills,omitempty"`
	Jobs          []cron.ImportedJob        `json:"jobs,omitempty"`
	Conversations []ImportedConversation    `json:"conversations,omitempty" maxItems:"1000"`
}

// ImportReceipt says what came of them. What was imported before is in neither part.
type ImportReceipt struct {
	Added   map[string]int `json:"added" doc:"By kind"`
	Refused []string       `json:"refused,omitempty"`
}

type batch struct {
	*Importer
	ImportReceipt
	scope    *profiles.Scope
	scrubber interface{ Scrub(string) string }
}

// Add stores the items that ctx's profile has not been given before. One that is refused does not stop the others.
func (im *Importer) Add(ctx context.Context, in ImportedItems) (ImportReceipt, error) {
	scope, err := profiles.From(ctx)
	if err != nil {
		return ImportReceipt{}, err
	}
	b := &batch{Importer: im, ImportReceipt: ImportReceipt{Added: map[string]int{}}, scope: scope}
	for _, step := range []func() error{
		func() error { return im.DB.Room(ctx) },
		func() error { return im.admit(ctx, scope.Name(), in.Source) },
		func() error { return b.addSecrets(ctx, in.Secrets) },
		func() (err error) { b.scrubber, err = im.Vault.Scrubber(ctx); return err },
		func() error { return each(ctx, in.Notes, b.addNote) },
		func() error { return each(ctx, in.Pairings, b.addPairing) },
		func() error { return each(ctx, in.Skills, b.addSkill) },
		func() error { return each(ctx, in.Jobs, b.addJob) },
		func() error { return each(ctx, in.Conversations, b.addConversation) },
	} {
		if err := step(); err != nil {
			return ImportReceipt{}, err
		}
	}
	return b.ImportReceipt, nil
}

func each[T any](ctx context.Context, items []T, add func(context.Context, T) error) error {
	for _, item := range items {
		if err := add(ctx, item); err != nil {
			return err
		}
	}
	return nil
}

// count enters an outcome in the receipt. It returns an error that is not the item's own fault.
func (b *batch) count(kind, what string, added int, err error) error {
	if refusal := fault.As(err); refusal != nil && refusal.Kind != fault.Unavailable {
		b.Refused = append(b.Refused, what+" was left out: "+refusal.Message)
		return nil
	}
	if err == nil && added > 0 {
		b.Added[kind] += added
	}
	return err
}

// once stores an item in the commit that marks it.
func (b *batch) once(ctx context.Context, kind, name, state, what string, save func(*store.Tx) error) error {
	var added int
	err := b.DB.Write(ctx, func(tx *store.Tx) error {
		added = 0
		if isNew, err := mark(tx, kind, name, state); err != nil || !isNew {
			return err
		}
		added = 1
		return save(tx)
	})
	return b.count(kind, what, added, err)
}

func (b *batch) addNote(ctx context.Context, note string) error {
	name, note := ids.Digest(note), b.scrubber.Scrub(note)
	return b.once(ctx, Notes, name, started, fmt.Sprintf("the memory %.40q", note), func(tx *store.Tx) error { return memory.Import(tx, note) })
}

func (b *batch) addPairing(ctx context.Context, p gateway.ImportedPairing) error {
	person := p.Platform + ":" + p.User
	return b.once(ctx, Pairings, person, started, "the pairing of "+person, p.Store)
}

func (b *batch) addSkill(ctx context.Context, skill skills.ImportedSkill) error {
	var added int
	err := b.Skills.Import(ctx, skill, func(tx *store.Tx) (isNew bool, err error) {
		added = 0
		if isNew, err = mark(tx, Skills, skill.Name, started); isNew {
			added = 1
		}
		return isNew, err
	})
	return b.count(Skills, fmt.Sprintf("the skill %.64s", skill.Name), added, err)
}

func (b *batch) addJob(ctx context.Context, job cron.ImportedJob) error {
	desk, err := b.Jobs.Desk(ctx)
	if err != nil {
		return err
	}
	job.Name, job.Prompt = b.scrubber.Scrub(job.Name), b.scrubber.Scrub(job.Prompt)
	state := started
	if job.State == cron.Active {
		state = held
	}
	return b.once(ctx, Jobs, job.ID, state, fmt.Sprintf("the job %.60q", job.Name), func(tx *store.Tx) error {
		if err := desk.Import(tx, job); err != nil || state != held {
			return err
		}
		return setState(tx, kindStage, "", held) // it may have come after a start
	})
}
