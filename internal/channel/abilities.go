package channel

import (
	"context"
	"errors"
	"net/http"
	"time"

	"bulkhead/internal/fault"
)

// Typist is a Bot that can show that an answer is on its way.
type Typist interface {
	// Type shows the sign once and returns how long it lasts. It is best effort.
	Type(ctx context.Context, to Address) time.Duration
}

// Editor is a Bot that can change what it has sent. Each call makes one attempt, and its errors are *SendError.
type Editor interface {
	// Edit succeeds if the message is like that already, and is Refused if the message is gone.
	Edit(ctx context.Context, in Address, id string, part Part) error
	// Delete succeeds if the message is gone already.
	Delete(ctx context.Context, in Address, id string) error
	// FrameInterval is the least time between two frames of a streamed text in that chat.
	FrameInterval(chat string) time.Duration
}

// Drafter is an Editor that can show a text in the making without posting it. Only a Send makes it last.
type Drafter interface {
	// Drafts reports whether that chat takes drafts, as far as is known.
	Drafts(in Address) bool
	// Draft shows a frame of the draft with that id, which is not 0. Its errors are *SendError.
	Draft(ctx context.Context, in Address, id int64, part Part) error
}

// Deduplicator is a Bot whose Send posts nothing new if it is given the same Part.Key again.
type Deduplicator interface {
	// RemembersFor is how long after the first attempt that holds.
	RemembersFor() time.Duration
}

// Command is an entry in a platform's menu.
type Command struct {
	Name, Help string
	Arguments  string // what may follow it; empty if nothing
}

// Speller is a Platform on which "/name" cannot be typed in every chat.
type Speller interface {
	// Spell returns a way to write the named command that works in all of them.
	Spell(command string) string
}

// FlatThreader is a Platform on which a message in a thread cannot answer a particular one there.
type FlatThreader interface{ FlatThreads() }

// Registrar is a Bot that can give the platform its commands.
type Registrar interface {
	// Register makes one attempt at replacing them. Its errors are *SendError.
	Register(ctx context.Context, commands []Command) error
}

// Webhook is a Bot that the platform can call.
type Webhook interface {
	// Hook checks a call, stores its messages and returns the JSON to answer with, or nil for no body.
	// Its errors are ErrNoWebhook, ErrForged and the inbox's.
	Hook(ctx context.Context, header http.Header, body []byte, inbox Inbox) (answer []byte, err error)
}

// The refusals of a Webhook.
var (
	// ErrNoWebhook is also the answer for a profile that does not exist, so that strangers cannot try names.
	ErrNoWebhook error = fault.New(fault.NotFound, "webhook_not_found", "there is no webhook at this address")
	ErrForged          = errors.New("the webhook's secret or signature is wrong")
)
