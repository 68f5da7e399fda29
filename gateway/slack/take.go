package slack

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"bulkhead/internal/channel"
	"bulkhead/internal/fault"
)

const (
	// lookUpTime is how much of Slack's three seconds the calls for one event may take together.
	lookUpTime  = 700 * time.Millisecond
	lookUpPause = time.Minute
)

// delivery is one thing that Slack has sent, by either way, and waits to have acknowledged.
type delivery struct {
	*bot
	inbox   channel.Inbox
	arrived time.Time
}

func (d delivery) briefly(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithDeadline(ctx, d.arrived.Add(lookUpTime))
}

// accept stamps a message with the bot that it came to.
func (d delivery) accept(ctx context.Context, in channel.Inbound, me identity) error {
	in.From.ReplyTo = stamp{bot: me.user, responseURL: in.From.ReplyTo}.String()
	return d.inbox.Accept(ctx, []channel.Inbound{in})
}

func (d delivery) takeEvent(ctx context.Context, c callback) error {
	switch {
	case c.Type == "app_rate_limited":
		d.raise(errors.New("events are being dropped by Slack, because the app gets over 30,000 an hour; take the bot out of busy channels"))
		return nil
	case c.Event.Type == "tokens_revoked" || c.Event.Type == "app_uninstalled":
		d.raise(nil)
		return nil
	case !c.Event.isInput():
		return nil
	}
	me, err := d.identityFor(ctx, c)
	if err != nil {
		return err
	}
	in, ok := c.inbound(me)
	if !ok {
		return nil
	}
	if !in.InGroup && !in.FromBot {
		d.directs.put(in.User, in.From.Chat)
	}
	key, meantForUs := messageKey(in.From.Chat, in.ID), in.Addressed || !in.InGroup || !d.settings.RequireMention
	if meantForUs && !d.stored.has(key) {
		d.complete(ctx, &in, c.Event, me)
	}
	if err = d.accept(ctx, in, me); err == nil && meantForUs {
		d.stored.put(key, "")
	}
	return err
}

// identityFor fails, so that Slack sends the event again, if it could be misread without knowing the bot.
func (d delivery) identityFor(ctx context.Context, c callback) (identity, error) {
	me, m := identity{}, c.Event
	for _, a := range c.Authorizations {
		if a.IsBot {
			me.user = a.User
		}
	}
	if d.me.Load() == nil && me.user == "" && (m.fromBot() || m.isReply() || strings.Contains(m.Text, "<@")) {
		ctx, cancel := d.briefly(ctx)
		defer cancel()
		if _, err := d.Identify(ctx); err != nil && m.Type != "app_mention" && (m.inGroup() || m.fromBot()) {
			return me, fault.New(fault.Unavailable, "channel_unavailable", "the bot does not know its own id yet: %v", err)
		}
	}
	if known := d.me.Load(); known != nil {
		me = *known
	}
	me.app = c.App
	return me, nil
}

// complete adds what the event may have left out, if Slack tells it in time: a thread's first message,
// the author's name, and the files, since only the first of a mention's two events is stored.
func (d delivery) complete(ctx context.Context, in *channel.Inbound, m message, me identity) {
	needsFiles := len(m.Files) == 0 && (m.Type == "app_mention" || m.Subtype == "file_share")
	needsParent := m.isReply() && in.Command == "" && in.Quote.Text == "" && !d.joined.has(messageKey(m.Channel, m.Thread))
	needsName := in.InGroup && in.UserName == in.User && isUser(in.User)
	ctx, cancel := d.briefly(ctx)
	defer cancel()
	if needsFiles || needsParent {
		for _, found := range d.withParent(ctx, m) {
			switch {
			case found.TS == m.TS && needsFiles:
				attach(in, found.Files)
			case found.TS == m.Thread && needsParent && !slices.Contains(found.ReplyUsers, me.user):
				text, _ := plainText(found.Text, me.user)
				in.Quote = channel.Quote{Author: d.nameOf(ctx, found), Text: text}
			}
		}
	}
	if needsName {
		in.UserName = d.nameOf(ctx, m)
	}
}

// withParent returns the message as Slack keeps it, after the first of its thread.
func (d delivery) withParent(ctx context.Context, m message) []message {
	params := url.Values{"channel": {m.Channel}, "ts": {m.TS}, "oldest": {m.TS}, "latest": {m.TS}, "inclusive": {"true"}, "limit": {"2"}}
	if m.isReply() {
		params.Set("ts", m.Thread)
	}
	var thread struct{ Messages []message }
	d.lookUp(ctx, "conversations.replies", params, &thread)
	return thread.Messages
}

func (d delivery) nameOf(ctx context.Context, m message) string {
	if name := m.authorName(); name != m.User {
		return name
	}
	if name, known := d.names.get(m.User); known {
		return name
	}
	var found struct{ User struct{ Profile profile } }
	d.lookUp(ctx, "users.info", url.Values{"user": {m.User}}, &found)
	if name := found.User.Profile.name(); name != "" {
		d.names.put(m.User, name)
		return name
	}
	return m.User
}

// lookUp makes a call that a message can do without. A method that is slow, limited or missing gets a rest.
func (d delivery) lookUp(ctx context.Context, method string, params url.Values, result any) {
	if ctx.Err() != nil || d.skipped.left(method) > 0 {
		return
	}
	if err := d.call(ctx, method, params, result); err != nil && !strings.HasSuffix(failureOf(err).code, "_not_found") {
		d.skipped.extend(method, max(failureOf(err).wait, lookUpPause))
		d.link.Log.WarnContext(ctx, "a Slack message goes on without a look-up", "cause", err.Error())
	}
}

func (d delivery) takeCommand(ctx context.Context, s slashCommand) error {
	in, ok := s.inbound(d.known())
	if !ok {
		return nil
	}
	if !in.InGroup {
		in.From.Chat = d.ownDirectChat(ctx, s)
	}
	return d.accept(ctx, in, d.known())
}

// ownDirectChat is the user's chat with the bot. A slash command can also be typed in a chat
// between two people, who must not come to share a session.
func (d delivery) ownDirectChat(ctx context.Context, s slashCommand) string {
	ctx, cancel := d.briefly(ctx)
	defer cancel()
	switch chat, err := d.conversation(ctx, s.User); {
	case err == nil:
		return chat
	case hasCode(err, "unknown_method"):
		return s.Channel
	default:
		return s.User
	}
}

func (d delivery) takeInteraction(ctx context.Context, payload []byte) error {
	var i interaction
	decode(payload, &i)
	if in, ok := i.inbound(); ok {
		return d.accept(ctx, in, d.known())
	}
	return nil
}
