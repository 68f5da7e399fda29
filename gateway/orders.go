package gateway

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"bulkhead/internal/agent"
	"bulkhead/internal/fault"
	"bulkhead/internal/sessions"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// orders is what a message asks of its turn, besides an answer.
type orders struct {
	// QueuedCommand marks a command that waits its turn like a message, but is none of the conversation.
	QueuedCommand bool `json:"reset,omitempty"`
	// Order names that command, unless it is /new.
	Order     string `json:"order,omitempty"`
	Commanded bool   `json:"commanded,omitempty"` // it came as a command, for which a platform may show that it is waiting
	Steerable bool   `json:"steerable,omitempty"` // its bot has busy: steer
	Steers    int64  `json:"steers,omitempty"`    // the message whose turn it may join
}

// order is a command whose turn has come. What it changes is stored with its outcome, so it happens once.
type order struct {
	*tenant
	*message
	settings *profiles.Settings
}

// errAsksAgain says that an order's row has become an ordinary message.
var errAsksAgain = errors.New("the message is to be answered afresh")

func remark(format string, args ...any) sessions.Event {
	return sessions.Event{Kind: sessions.Remark, Text: fmt.Sprintf(format, args...)}
}

// obey ends every order with words, since a platform may show that it is waiting for them.
func (o order) obey(ctx context.Context) (sessions.Event, error) {
	command := findCommand(o.Order)
	if command == nil || command.inTurn == nil {
		return remark("That command is gone."), nil
	}
	if o.Role != profiles.Owner && command.ownersOnly(o.Speaker != "", argumentsOf(o.Text)) {
		return remark("I did not take that: only an owner can use /%s here.", o.Order), nil
	}
	outcome, err := command.inTurn(o, ctx)
	failure, failed := errors.AsType[*agent.Failure](err)
	switch refusal := fault.As(err); {
	case err != nil && errors.Is(context.Cause(ctx), errStopped) && !errors.Is(err, errAsksAgain):
		return o.cancelled(), nil
	case failed && (o.Role == profiles.Owner && !o.InGroup || isForAnyone(failure)):
		return remark("I could not do that: %s", failure.Message), nil
	case failed:
		return remark("I could not do that: something went wrong on our side (%s); please try again later.", failure.Code), nil
	case refusal != nil:
		return remark("I did not take that: %s.", refusal.Message), nil
	}
	return outcome, err
}

func (o order) cancelled() sessions.Event { return remark("/%s was stopped.", o.Order) }

func (o order) lastTurn(tx *store.Tx) (sessions.Turn, error) {
	turn, err := sessions.LastTurn(tx, o.session)
	switch {
	case err != nil:
	case turn.Message.Seq == 0:
		err = fault.New(fault.NotFound, "no_turn", "this conversation has no message to %s", o.Order)
	case turn.Message.Person != o.person && o.Role != profiles.Owner:
		err = fault.New(fault.Forbidden, "not_your_turn", "the last message here is someone else's, so only they or an owner can %s it", o.Order)
	}
	return turn, err
}

const toolsStay = "What its tools did is not undone."

func undoOf(turn sessions.Turn) sessions.Event {
	text := "I took back the last message and its answer."
	if turn.UsedTools {
		text += " " + toolsStay
	}
	return sessions.Event{Kind: sessions.Undo, Text: text, Detail: sessions.Detail{From: turn.Message.Seq}}
}

func (o order) undo(ctx context.Context) (sessions.Event, error) {
	turn, err := o.lastTurn(o.options.DB.Read(ctx))
	return undoOf(turn), err
}

// retry takes the last turn back and turns its own row into that turn's message, in one commit.
func (o order) retry(ctx context.Context) (sessions.Event, error) {
	turn, err := o.lastTurn(o.options.DB.Read(ctx))
	if err != nil {
		return sessions.Event{}, err
	}
	again, err := o.askedAgain(ctx, turn)
	if err != nil {
		return sessions.Event{}, err
	}
	var warning *outgoing
	if c := o.channelOf(o.Origin); c != nil && turn.UsedTools {
		warning = c.compose(*o.Origin, "I am answering that again. What my tools did the first time is not undone.")
	}
	undo := undoOf(turn)
	err = o.options.DB.WriteHeld(ctx, func(tx *store.Tx) error {
		if err := sessions.Append(tx, o.session, &undo); err != nil {
			return err
		}
		if _, err := tx.Exec(`UPDATE inbox SET person = $3 WHERE profile_id = $1 AND id = $2`, again.id, again.person); err != nil {
			return err
		}
		if err := rewrite(tx, again); err != nil || warning == nil {
			return err
		}
		return warning.enqueue(tx)
	})
	if err != nil {
		return sessions.Event{}, err
	}
	broadcast{&o.feed, o.session}.Event(undo)
	return sessions.Event{}, errAsksAgain
}

// askedAgain gives a message back to its author, so that an owner's /retry lends it no rights.
func (o order) askedAgain(ctx context.Context, turn sessions.Turn) (*message, error) {
	asked, again, from := turn.Message, *o.message, *o.Origin
	user, onPlatform := strings.CutPrefix(asked.Person, from.Platform+":")
	from.User, from.FromBot = user, asked.FromBot
	again.QueuedCommand, again.Order, again.Origin = false, "", &from
	again.person, again.Speaker, again.Files = asked.Person, asked.Speaker, asked.Files
	again.Text = strings.Join(append([]string{asked.Text}, turn.Steers...), "\n\n")
	admitted, err := o.stillAdmits(ctx, o.settings, &again)
	if err == nil && (!admitted || !onPlatform) {
		err = fault.New(fault.Forbidden, codeNotAllowed, "the author of the last message may no longer write to me")
	}
	return &again, err
}

func (o order) compress(ctx context.Context) (sessions.Event, error) {
	turn := agent.Turn{Settings: o.settings, Session: o.session, Listener: broadcast{&o.feed, o.session}}
	before, after, err := o.options.Agent.Compress(ctx, turn, o.Speaker != "")
	if after >= before {
		return remark("There is nothing to compress: this conversation takes about %d tokens.", before), err
	}
	return remark("I replaced this conversation with a summary: about %d tokens instead of %d, which saves %d on each call.", after, before, before-after), err
}
