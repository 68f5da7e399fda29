// Package channel is the contract between the gateway and chat platforms.
// An adapter translates; who may speak, what is stored and what is retried are the gateway's to decide.
package channel

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"bulkhead/profiles"
)

// Platform is a kind of chat service. It keeps no state, so one value serves every profile.
type Platform interface {
	// Name is the platform's key under `channels` and in /hooks/ paths.
	Name() string
	// Config returns the profile's channel on this platform, or false if it has none.
	Config(settings *profiles.Settings) (Config, bool)
	// Render turns Markdown into parts that each fit one message. Text that is not blank gives at least one.
	Render(markdown string) []Part
	// Open makes a bot without calling the platform. It fails on a token that cannot be one.
	Open(ctx context.Context, link Link) (Bot, error)
}

// Config is what the gateway needs to know of a channel's settings.
type Config struct {
	TokenSecret  string
	OtherSecrets []string // also needed before the bot can start
	Audience     *profiles.Audience
	// DirectChat names the chat in which to reach a user who may never have written.
	DirectChat func(user string) string
	// Connection changes whenever the settings change in a way that needs a new Bot.
	Connection string
}

// Link is what one profile lends its bot.
type Link struct {
	Settings *profiles.Settings
	HTTP     *http.Client
	Log      *slog.Logger
	HookURL  string // where the platform can reach this channel's webhook; empty without --public-url

	// Secret is called at each use, with the context of that use.
	Secret func(ctx context.Context, name string) (string, error)
	State  State
}

// State is what a bot keeps across restarts, for its profile and platform. It is encrypted, and nil at first.
type State interface {
	Load(ctx context.Context) ([]byte, error)
	Save(ctx context.Context, state []byte) error
}

// Bot is one profile's account on a platform. Its methods are safe for concurrent use.
type Bot interface {
	// ID is the platform's id of the account. It outlasts a change of token.
	ID() string
	// Identify asks the platform for the account's name, which proves the token.
	Identify(ctx context.Context) (name string, err error)
	// Receive feeds the inbox until ctx ends, riding out outages. It returns sooner only
	// when trying again cannot help, with an error that says what to fix.
	Receive(ctx context.Context, inbox Inbox) error
	// Pace waits until the chat may take another message.
	Pace(ctx context.Context, chat string) error
	// TryPace is Pace if that need not wait. Otherwise it reports false and counts no message.
	TryPace(chat string) bool
	// Send makes one attempt and returns the platform's id of the message. Its errors are *SendError.
	Send(ctx context.Context, to Address, part Part) (id string, err error)
}

// Inbox is the gateway's side of a bot.
type Inbox interface {
	// Accept stores the messages, in order. Only after it returns nil may the platform be told.
	// Offering a message again is harmless.
	Accept(ctx context.Context, messages []Inbound) error
	// Admits reports whether Accept would take and answer this user's message, for a platform that must be told at once.
	Admits(ctx context.Context, user string) (bool, error)
	// Moved says that a chat has a new id. Saying it again is harmless.
	Moved(ctx context.Context, from, to string) error
	// Report says how the last contact with the platform went: nil for well.
	Report(ctx context.Context, trouble error)
}

// Address is a place to write to.
type Address struct {
	Chat    string `json:"chat"`
	Thread  string `json:"thread,omitempty"`   // a topic or thread in that chat, with a conversation of its own
	ReplyTo string `json:"reply_to,omitempty"` // what to answer, in the adapter's own terms; only a first part has it
}

// Inbound is a message, a use of a platform's own commands, or the press of a Button.
type Inbound struct {
	ID        string // the same on redelivery, and never again for this bot in this chat
	From      Address
	Guild     string // the server or workspace of the chat, if the platform has such
	User      string
	UserName  string
	FromBot   bool // another bot wrote it; the bot's own messages are never offered
	InGroup   bool
	Addressed bool   // it mentions the bot, replies to it, or is a command that it may take
	Text      string // a command stays in it, as "/name arguments"; the bot's own mention does not
	Command   string // lower case, without slash or bot name; empty for plain text
	RepliesTo string // the id of the bot's own message that it answers, as Send gave it
	Quote     Quote  // of the message that it answers, whoever wrote that

	// Unplaced says that From.Chat may be a thread, of a chat that the platform would not name.
	Unplaced bool
	// Threadless marks a command from outside the threads of a chat whose conversations are all in threads.
	Threadless bool

	Unsupported string       // what came that is neither text nor a file, such as "sticker"
	Files       []Attachment // only from a Downloader

	Message string // the platform's id of the message, where it can be edited
	Edited  bool   // Text replaces that of Message
	Album   string // shared by messages that were sent as one
}

// Quote is the text that a message replies to.
type Quote struct{ Author, Text string }

// Part is one message's worth of a text.
type Part struct {
	Formatted string   `json:"formatted"`
	Plain     string   `json:"plain"` // sent instead if the platform refuses the formatting
	Buttons   []Button `json:"buttons,omitempty"`
	// Key is the same at each attempt at one part, for a Deduplicator. It has at most 25 letters and digits.
	Key string `json:"-"`
	// Redrawn marks a frame whose earlier attempt may have arrived with another text.
	Redrawn bool `json:"-"`
}

// Button is a command that can be pressed. The press comes back as an Inbound with that command, from whoever pressed.
type Button struct {
	Label   string `json:"label"`
	Command string `json:"command"` // with its slash and arguments, in at most 64 bytes
}

// Verdict says what to do after a failed send.
type Verdict int

// The verdicts of a SendError.
const (
	Retry    Verdict = iota // it was not sent; try again, after Wait if that is set
	Unknown                 // it may have been sent
	Refused                 // it will never be accepted
	BadToken                // nothing will be accepted until the token changes
)

// SendError is a failed send or download. Its text never holds a token.
type SendError struct {
	Verdict Verdict
	Wait    time.Duration
	Reason  string
}

func (e *SendError) Error() string { return e.Reason }
