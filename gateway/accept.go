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

// Submission is a message from an API client.
type Submission struct {
	Session    sessions.Ref
	ID         string // the same id in the same session runs nothing new
	Text       string
	Files      []Upload
	Reset      bool // instead of a text: start the conversation afresh, in its turn
	Unattended bool // deny at once what needs an approval
	// Stored, if set, is called once the message is durable, and before anyone hears of its turn.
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
