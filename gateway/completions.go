package gateway

import (
	"context"
	"time"

	"bulkhead/internal/fault"
	"bulkhead/internal/ids"
	"bulkhead/internal/llm"
	"bulkhead/internal/sessions"
	"bulkhead/internal/spawn"
	"bulkhead/internal/store"
)

const (
	completionRealm = sessions.RunRealm + "completion"
	keepCompletions = 24 * time.Hour // those with a key, and those that a crash leaves
	// The client may be a member, whose word does not outrank the operator's.
	instructionsHeading = "The application that you are answering through adds the following. Follow it where it does not go against the rest of this prompt.\n\n"
)

// completion is what a message of the OpenAI-compatible API brings besides its text.
type completion struct {
	Instructions string `json:"instructions,omitempty"` // the client's, which follow the soul
}

// Completion is a request that brings its own history, and shares nothing with any other.
type Completion struct {
	Session      sessions.Ref // from NewCompletion
	ID           string
	Fingerprint  string // of the request, to tell a repeat from another use of its key
	Instructions string
	Messages     []CompletionMessage // the first and the last are the user's

	keyed bool
}

// CompletionMessage is a message of a client's history.
type CompletionMessage struct {
	FromModel bool
	Text      string
	Files     []Upload
	ImageURLs []string
}

// NewCompletion names a request of the person of ctx's scope. Those of one person with one key are the same request.
func (g *Gateway) NewCompletion(ctx context.Context, key string) (Completion, error) {
	t, person, err := g.enter(ctx)
	if err != nil {
		return Completion{}, err
	}
	id := ids.New()
	if key != "" {
		id = ids.Digest(t.scope.ID(), person.ID, key)
	}
	return Completion{Session: sessions.NewRef(t.scope.ID(), completionRealm, id), ID: id, keyed: key != ""}, nil
}

// SubmitCompletion stores a request with its history. If it is new, stored is called before anyone hears of its turn.
func (g *Gateway) SubmitCompletion(ctx context.Context, c Completion, stored func()) error {
	t, person, err := g.enter(ctx)
	if err != nil {
		return err
	}
	in, err := t.newIntake(ctx)
	if err != nil {
		return err
	}
	settings, err := t.readySettings(ctx)
	if err != nil {
		return err
	}
	if err := t.gatherFiles(ctx, c.Messages, mayFetch(settings, person)); err != nil {
		return err
	}
	history := make([]*message, len(c.Messages))
	for i, said := range c.Messages {
		history[i] = &message{session: c.Session.ID, uploaded: prepare(said.Files, in.scrubber.Scrub), body: body{Text: in.scrubber.Scrub(said.Text), Role: person.Role}}
	}
	history, m := history[:len(history)-1], history[len(history)-1]
	m.externalID, m.person, m.Chat, m.Unattended = c.ID, person.ID, person.Chat, true
	if c.Instructions != "" {
		m.Instructions = instructionsHeading + in.scrubber.Scrub(store.CleanText(c.Instructions))
	}
	return in.commit(ctx, func(tx *store.Tx) error {
		fresh, first, err := in.enqueueOnce(tx, oneOff{c.Session, c.Fingerprint, keepCompletions}, m)
		if err != nil {
			return err
		}
		if first != c.Fingerprint {
			return fault.New(fault.Conflict, "idempotency_key_reused", "this Idempotency-Key came with another request before; use a new key for each request")
		}
		if !fresh {
			return nil
		}
		tx.OnCommit(stored)
		// The last message joins the transcript when its turn begins, so it follows these.
		for i, earlier := range history {
			event := sessions.Event{Kind: sessions.Reply, Text: earlier.Text}
			if !c.Messages[i].FromModel {
				event.Kind, event.Person = sessions.Message, person.ID
			}
			if event.Files, err = addFiles(tx, earlier, earlier.uploaded, in.limits.AttachmentsMB); err != nil {
				return err
			}
			if err := sessions.Append(tx, c.Session.ID, &event); err != nil {
				return err
			}
		}
		return nil
	})
}

// CompletionWork returns the tokens that a finished request's answers took, and whether it called a tool.
func (g *Gateway) CompletionWork(ctx context.Context, c Completion, outcome sessions.Event) (used llm.Usage, calledTools bool, err error) {
	tx := g.options.DB.Read(ctx)
	var seq int64
	if err := tx.Get(`SELECT message_seq FROM inbox WHERE profile_id = $1 AND session_id = $2 AND external_id = $3`, store.Args{c.Session.ID, c.ID}, &seq); err != nil {
		return used, true, err
	}
	for more := true; more && err == nil && seq < outcome.Seq; {
		var events []sessions.Event
		events, more, err = sessions.After(tx, c.Session.ID, seq, int(outcome.Seq-seq))
		for _, e := range events {
			used.Input, used.Output, used.Cached = used.Input+e.Usage.Input, used.Output+e.Usage.Output, used.Cached+e.Usage.Cached
			seq, calledTools = e.Seq, calledTools || e.Kind == sessions.Step
		}
	}
	return used, calledTools, err
}

// LeaveCompletion is told that a request's client has its answer or has gone; ctx may have ended. Unless the
// client can come back with its key, the turn is stopped and the conversation deleted.
func (g *Gateway) LeaveCompletion(ctx context.Context, c Completion, ended bool) {
	t, person, err := g.enter(ctx)
	if err != nil || c.keyed {
		return
	}
	// What is not deleted here expires.
	_ = spawn.Go(t.ctx, "gateway.leave", func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		var err error
		if !ended {
			err = t.options.DB.Write(ctx, func(tx *store.Tx) error {
				_, err := t.stop(tx, c.Session.ID, person)
				return err
			})
			if err == nil {
				_, err = t.Await(ctx, c.Session.ID, c.ID)
			}
		}
		if err == nil {
			err = t.dropOneOff(ctx, c.Session.ID)
		}
		if err != nil && fault.As(err) == nil && ctx.Err() == nil {
			t.options.Log.WarnContext(ctx, "cannot end a completion whose client has left", "session", c.Session.ID, "error", err)
		}
	})
}
