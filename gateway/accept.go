package gateway

import (
	"context"
	"errors"
	"strings"

	"bulkhead/internal/fault"
	"bulkhead/internal/sessions"
	"bulkhead/internal/store"
	"bulkhead/profiles"
	"bulkhead/secrets"
)

// MaxTextBytes is the longest message that is taken.
const MaxTextBytes = 1 << 20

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
	_, notReady := in.readySettings(ctx)
	err := in.options.DB.Write(ctx, func(tx *store.Tx) error {
		if err := fn(tx); err != nil || notReady != nil || !in.held() {
			return err
		}
		return in.beginTurns(tx)
	})
	for _, r := range in.reserved {
		// A commit that failed may have happened, and a step too many is harmless.
		stored, held := r.needsStep && (err == nil || store.Failed(err)), in.held()
		if in.scheduler.settle(in.queue, r.session, stored && held); stored && !held {
			in.signal(topicMessage, r.session)
		}
	}
	for _, r := range in.reserved {
		if r.slot != nil {
			in.scheduler.launch(in.queue, r.slot)
		}
	}
	in.reserved = nil
	return err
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

// Submission is a message from an API client.
type Submission struct {
	Session    sessions.Ref
	ID         string // the same id in the same session runs nothing new
	Text       string
	Files      []Upload
	Reset      bool // instead of a text: start the conversation afresh, in its turn
	Unattended bool // deny at once what needs an approval
	// Stored, if set, is called once the message is durable and before its turn starts.
	Stored func()
}

// Submit stores a message from the person of ctx's scope, and reports whether it is new.
func (g *Gateway) Submit(ctx context.Context, s Submission) (fresh bool, err error) {
	t, person, err := g.enter(ctx)
	if err != nil {
		return false, err
	}
	if s.Reset {
		s.Text, s.Files = "", nil
	} else if err := s.check(); err != nil {
		return false, err
	}
	in, err := t.newIntake(ctx)
	if err != nil {
		return false, err
	}
	if _, err := t.readySettings(ctx); err != nil {
		return false, err
	}
	m := &message{externalID: s.ID, person: person.ID, body: body{Text: s.Text, Unattended: s.Unattended, Role: person.Role, Chat: person.Chat}}
	m.QueuedCommand, m.uploaded = s.Reset, prepare(s.Files, in.scrubber.Scrub)
	err = in.commit(ctx, func(tx *store.Tx) (err error) {
		if s.Stored != nil {
			tx.OnCommit(s.Stored)
		}
		fresh, err = in.enqueue(tx, s.Session, m)
		return err
	})
	return fresh, err
}

func (s Submission) check() error {
	if err := checkText(s.Text); err != nil && (len(s.Files) == 0 || len(s.Text) > MaxTextBytes) {
		return err
	}
	return checkUploads(s.Files)
}

func checkText(text string) error {
	if len(text) > MaxTextBytes {
		return fault.New(fault.TooLarge, "message_too_large", "the text has %d bytes, and the limit is %d; send it in parts", len(text), MaxTextBytes)
	}
	if strings.TrimSpace(text) == "" {
		return fault.New(fault.Invalid, "empty_message", "the message has no text")
	}
	return nil
}

func (g *Gateway) enter(ctx context.Context) (*tenant, profiles.Person, error) {
	scope, err := profiles.From(ctx)
	if err != nil {
		return nil, profiles.Person{}, err
	}
	t, err := g.tenants.Get(ctx)
	return t, scope.Run().Person, err
}

// readySettings returns the profile's settings if it can run a turn now, or a fault that says why not.
func (t *tenant) readySettings(ctx context.Context) (*profiles.Settings, error) {
	info := t.scope.Info()
	if err := info.Runnable(); err != nil {
		return nil, err
	}
	name := info.Settings.Model.APIKeySecret
	if name == "" {
		return info.Settings, nil
	}
	_, err := t.options.Secrets.Get(ctx, name)
	if errors.Is(err, secrets.ErrNotSet) {
		return nil, keyMissing(info.Settings, err)
	}
	return info.Settings, err
}

func keyMissing(settings *profiles.Settings, cause error) error {
	notReady := fault.New(fault.Conflict, "profile_not_ready", "%v", cause)
	notReady.Missing = []string{settings.Model.APIKeySecret}
	return notReady
}

// Stop ends a session's current turn for the person of ctx's scope, and reports whether there was one.
// The messages behind it go on.
func (g *Gateway) Stop(ctx context.Context, session string) (stopped bool, err error) {
	t, person, err := g.enter(ctx)
	if err != nil {
		return false, err
	}
	err = g.options.DB.Write(ctx, func(tx *store.Tx) (err error) {
		stopped, err = t.stop(tx, session, person)
		return err
	})
	return stopped, err
}

func (t *tenant) stop(tx *store.Tx, session string, by profiles.Person) (bool, error) {
	m, err := markStopped(tx, session, by)
	if err != nil || m == nil {
		return false, err
	}
	tx.OnCommit(func() { t.stopTurn(session, m.id) })
	return true, nil
}

// DeleteSession removes an idle session of ctx's profile with its transcript.
func (g *Gateway) DeleteSession(ctx context.Context, session string) error {
	t, err := g.tenants.Get(ctx)
	if err != nil {
		return err
	}
	return g.options.DB.Write(ctx, func(tx *store.Tx) error {
		if err := sessions.Lock(tx, session); err != nil {
			return err
		}
		if waiting, err := nextMessage(tx, session); err != nil {
			return err
		} else if waiting != nil || t.scheduler.isEnlisted(t.queue, session) {
			return sessionBusy()
		}
		tx.OnCommit(func() { t.feed.each(session, Watcher.Deleted) })
		return errors.Join(deleteMessages(tx, session), sessions.Delete(tx, session))
	})
}

func sessionBusy() error {
	return fault.New(fault.Conflict, "session_busy", "the session has unanswered messages; stop them or wait, then try again")
}
