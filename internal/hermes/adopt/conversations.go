package adopt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"bulkhead/gateway"
	"bulkhead/internal/fault"
	"bulkhead/internal/llm"
	"bulkhead/internal/sessions"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// ownersRealm has the sessions that owners can open by name.
const ownersRealm = "owners"

// ImportedConversation is a conversation, or its next part.
type ImportedConversation struct {
	Name     string                `json:"name" minLength:"1" maxLength:"128" doc:"Of its session, unless it goes on in a chat"`
	Platform string                `json:"platform,omitempty" enum:"telegram,discord,slack" doc:"Left out: it is the owners'"`
	Chat     *gateway.ImportedChat `json:"chat,omitempty" doc:"Where it goes on"`
	Person   string                `json:"person,omitempty"`
	Messages []ImportedMessage     `json:"messages" maxItems:"1000"`
}

// ImportedMessage is one event of a conversation.
type ImportedMessage struct {
	ID     int64          `json:"id" minimum:"1" doc:"Grows through the conversation"`
	Kind   string         `json:"kind" enum:"message,step,tool,reply"`
	At     time.Time      `json:"at"`
	Text   string         `json:"text,omitempty"`
	Calls  []ImportedCall `json:"calls,omitempty"`
	CallID string         `json:"call_id,omitempty"`
	Tool   string         `json:"tool,omitempty"`
	Opens  bool           `json:"opens,omitempty" doc:"The model sees nothing before it"`
	Folded bool           `json:"folded,omitempty" doc:"The model sees neither it nor anything before it"`
}

// ImportedCall is a step's call of a tool.
type ImportedCall struct {
	ID        string `json:"id" minLength:"1"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

var errNothingNew = errors.New("the conversation has these messages")

// addConversation appends what is new, as long as nobody has written to the session here.
func (b *batch) addConversation(ctx context.Context, c ImportedConversation) error {
	settings := b.scope.Info().Settings
	if settings == nil {
		return b.scope.Info().Runnable()
	}
	ref := sessions.NewRef(b.scope.ID(), cmp.Or(c.Platform, ownersRealm), c.Name)
	var via *profiles.Info
	if c.Chat != nil && c.Chat.Via != "" {
		var err error
		if via, err = b.Profiles.Get(c.Chat.Via); err != nil {
			return b.count(Messages, "the conversation "+c.Name, 0, err)
		}
	}
	if c.Chat != nil {
		ref = c.Chat.Session(b.scope.ID(), via)
	}
	var added int
	err := b.DB.Write(ctx, func(tx *store.Tx) error {
		// Its lock comes first, so that two imports take turns.
		full := sessions.Ensure(tx, ref, settings.Limits.Sessions)
		if full != nil && fault.As(full) == nil {
			return full
		}
		state, err := stateOf(tx, Messages, ref.ID)
		if err != nil {
			return err
		}
		var lastID, lastSeq int64
		_, _ = fmt.Sscan(state, &lastID, &lastSeq) // both stay 0 the first time
		elsewhere, err := storedElsewhere(tx, c)
		if err != nil {
			return err
		}
		fresh := slices.DeleteFunc(slices.Clone(c.Messages), func(m ImportedMessage) bool { return m.ID <= max(lastID, elsewhere) })
		if added = len(fresh); added == 0 || full != nil {
			return cmp.Or(full, errNothingNew) // which takes back what Ensure did
		}
		if seq, err := sessions.LastSeq(tx, ref.ID); err != nil || seq != lastSeq {
			return cmp.Or[error](err, fault.New(fault.Conflict, "session_changed", "its session has changed here, and is kept as it is"))
		}
		if err := b.appendMessages(tx, ref.ID, lastSeq, c.Person, fresh); err != nil {
			return err
		}
		if via != nil {
			if err := c.Chat.NoteRouted(tx, via); err != nil {
				return err
			}
		}
		if err := setState(tx, kindConversation, c.Name, fmt.Sprint(fresh[added-1].ID, c.Chat != nil)); err != nil {
			return err
		}
		return setState(tx, Messages, ref.ID, fmt.Sprint(fresh[added-1].ID, lastSeq+int64(added)))
	})
	if errors.Is(err, errNothingNew) {
		return nil
	}
	return b.count(Messages, "what is new in the conversation "+c.Name, added, err)
}

// storedElsewhere returns the last message that must not be copied, now that a conversation has gained or lost its chat.
// A chat that has a new session, as when its bot's profile was imported afresh, needs them all to go on.
func storedElsewhere(tx *store.Tx, c ImportedConversation) (lastID int64, err error) {
	state, err := stateOf(tx, kindConversation, c.Name)
	var inChat bool
	if _, _ = fmt.Sscan(state, &lastID, &inChat); inChat && c.Chat != nil {
		return 0, err
	}
	return lastID, err
}

func (b *batch) appendMessages(tx *store.Tx, session string, seq int64, person string, messages []ImportedMessage) error {
	events, hidden := make([]sessions.Event, len(messages)), int64(0)
	for i, m := range messages {
		seq++
		event := sessions.Event{Seq: seq, Kind: sessions.Kind(m.Kind), At: m.At, Text: b.scrubber.Scrub(m.Text), Detail: sessions.Detail{CallID: m.CallID, Tool: m.Tool}}
		if event.Kind == sessions.Message {
			event.Person = cmp.Or(person, b.scope.Run().Person.ID)
		}
		for _, call := range m.Calls {
			event.Calls = append(event.Calls, llm.Call{ID: call.ID, Name: call.Name, Arguments: b.scrubber.Scrub(call.Arguments)})
		}
		if events[i] = event; m.Folded {
			hidden = seq
		} else if m.Opens {
			hidden = seq - 1
		}
	}
	if err := sessions.Import(tx, session, events); err != nil || hidden == 0 {
		return err
	}
	return sessions.StartContext(tx, session, hidden)
}
