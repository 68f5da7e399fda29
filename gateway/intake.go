package gateway

import (
	"context"
	"errors"

	"bulkhead/internal/sessions"
	"bulkhead/internal/store"
	"bulkhead/profiles"
	"bulkhead/secrets"
)

// intake stores messages in one commit and then starts their turns.
type intake struct {
	*tenant
	limits   profiles.Limits
	scrubber scrubbers
	reserved []reservation
}

// scrubbers remove the secrets of each profile that a message passes through, beginning with the one that answers it.
type scrubbers []*secrets.Scrubber

func (all scrubbers) Scrub(text string) string {
	for _, scrubber := range all {
		text = scrubber.Scrub(text)
	}
	return text
}

func (all scrubbers) ofOthers() scrubbers { return all[1:] }

// scrubbersOf adds those of the bot's profile to the profile's own, for a routed message.
func (t *tenant) scrubbersOf(ctx context.Context, from *origin) (scrubbers, error) {
	own, err := t.options.Secrets.Scrubber(ctx)
	c := t.channelOf(from)
	if err != nil || c == nil || c.tenant == t {
		return scrubbers{own}, err
	}
	bots, err := t.options.Secrets.Scrubber(c.ctx)
	return scrubbers{own, bots}, err
}

type reservation struct {
	session   string
	needsStep bool
	slot      *line // if one was claimed for it
}

func (t *tenant) newIntake(ctx context.Context) (*intake, error) {
	if t.stopping.Load() {
		return nil, shuttingDown()
	}
	info := t.scope.Info()
	if err := info.Runnable(); err != nil {
		return nil, err
	}
	if err := t.options.DB.Room(ctx); err != nil {
		return nil, err
	}
	scrubber, err := t.options.Secrets.Scrubber(ctx)
	return &intake{tenant: t, limits: info.Settings.Limits, scrubber: scrubbers{scrubber}}, err
}

func (in *intake) commit(ctx context.Context, fn func(tx *store.Tx) error) error {
	// A commit that failed or panicked may have happened, and a step too many is harmless.
	mayBeStored := true
	defer func() { in.settle(mayBeStored) }()
	_, notReady := in.readySettings(ctx)
	err := in.options.DB.Write(ctx, func(tx *store.Tx) error {
		if err := fn(tx); err != nil || notReady != nil || !in.held() {
			return err
		}
		return in.beginTurns(tx)
	})
	mayBeStored = err == nil || store.Failed(err)
	return err
}

func (in *intake) settle(mayBeStored bool) {
	for _, r := range in.reserved {
		stored, held := r.needsStep && mayBeStored, in.held()
		if in.scheduler.settle(in.queue, r.session, stored && held); stored && !held {
			in.signal(topicMessage, r.session)
		}
		if r.slot != nil {
			in.scheduler.launch(in.queue, r.slot)
		}
	}
	in.reserved = nil
}

// beginTurns spares a commit for each message that need not wait, by beginning its turn in the one that stores it.
func (in *intake) beginTurns(tx *store.Tx) error {
	for i, r := range in.reserved {
		if !r.needsStep {
			continue
		}
		slot := in.scheduler.claim(in.queue, r.session)
		if in.reserved[i].slot = slot; slot == nil {
			continue
		}
		if err := in.options.DB.Fence(in.ctx, tx); errors.Is(err, store.ErrFenced) {
			return nil // the message is kept all the same, for the new holder
		} else if err != nil {
			return err
		}
		begun, err := in.beginIn(tx, r.session)
		if err != nil {
			return err
		}
		tx.OnCommit(func() { slot.begun = begun })
	}
	return nil
}

// enqueue reports false for a message that has been stored before, even when a limit is reached.
func (in *intake) enqueue(tx *store.Tx, session sessions.Ref, m *message) (bool, error) {
	m.session, m.Text = session.ID, in.scrubber.Scrub(store.CleanText(m.Text))
	full := in.withinRate(tx, m)
	if full == nil && !in.held() {
		full = in.roomElsewhere(tx, session.ID, in.limits)
	}
	if full == nil {
		full = in.scheduler.reserve(in.queue, session.ID, in.limits)
	}
	if full != nil {
		if _, err := outcomeOf(tx, session.ID, m.externalID); !errors.Is(err, store.ErrNoRows) {
			return false, err
		}
		return false, full
	}
	in.reserved = append(in.reserved, reservation{session: session.ID})
	// The session's lock makes the order of ids the order of commits.
	if err := sessions.Ensure(tx, session, in.limits.Sessions); err != nil {
		return false, err
	}
	if err := storeFiles(tx, m, in.limits.AttachmentsMB); err != nil {
		return false, err
	}
	stored, err := insertMessage(tx, m, true)
	needsStep := stored
	if err == nil && !stored && in.scheduler.sessionDepth(in.queue, session.ID) == 0 {
		// Its first commit may have landed after it was reported as failed, with nobody left to run it.
		var outcome int64
		outcome, err = outcomeOf(tx, session.ID, m.externalID)
		needsStep = outcome == 0
	}
	in.reserved[len(in.reserved)-1].needsStep = needsStep
	return stored, err
}
