package gateway

import (
	"cmp"
	"context"

	"bulkhead/internal/audit"
	"bulkhead/internal/channel"
	"bulkhead/internal/fault"
	"bulkhead/internal/sessions"
	"bulkhead/profiles"
)

// chatInbox is the channel.Inbox of one bot.
type chatInbox struct {
	*chatChannel
	from channel.Bot
}

// arrival is a chat message from someone who is let in.
type arrival struct {
	channel.Inbound
	person  profiles.Person
	session sessions.Ref
	shared  bool // several people write in its session
	origin  origin
	named   channel.Address // its chat, by the id that names its sessions

	target      *tenant // the profile that takes it
	byRoute     bool
	unroutable  error // why the bot's own profile must refuse it
	stoppedBots bool  // it is a /stop that has ended an exchange with bots
}

func (c chatInbox) Report(ctx context.Context, trouble error) { c.report(ctx, c.from, trouble) }

func (c chatInbox) Admits(ctx context.Context, user string) (bool, error) {
	now, err := c.admissionAt(ctx, origin{Platform: c.platform.Name(), User: user})
	return now.role != "", err
}

// Accept stores each message with the profile that it is for.
func (c chatInbox) Accept(ctx context.Context, messages []channel.Inbound) error {
	in, err := c.newIntake(ctx)
	if err != nil {
		return err
	}
	config, configured := configOf(c.platform, c.scope.Info().Settings)
	if !configured {
		return channel.ErrNoWebhook
	}
	if messages, err = c.gatherAlbums(ctx, messages); err != nil {
		return err
	}
	var arrivals []arrival
	var trailing trailingVerdicts
	for _, m := range messages {
		if config.Audience.AllowBots && m.Command == "stop" { // it also ends what came just before it
			if err := c.storeAll(ctx, in, arrivals); err != nil {
				return err
			}
			arrivals = nil
		}
		a, taken, err := c.screen(ctx, config.Audience, m)
		if err != nil {
			return err
		}
		if taken {
			arrivals = append(arrivals, a)
			delete(trailing, m.From.Chat)
		} else if len(arrivals) > 0 {
			trailing.keep(c.chatChannel, m)
		}
	}
	defer trailing.renew(c.chatChannel)
	return c.storeAll(ctx, in, arrivals)
}

// screen gives messages, follow-ups, commands and presses their one verdict.
func (c chatInbox) screen(ctx context.Context, audience *profiles.Audience, m channel.Inbound) (a arrival, taken bool, err error) {
	from := origin{Platform: c.platform.Name(), Bot: c.from.ID(), User: m.User, FromBot: m.FromBot, Guild: m.Guild, Address: m.From}
	pass := func(cause string) (arrival, bool, error) {
		c.passOver(ctx, m, cause)
		return arrival{}, false, nil
	}
	const noMention = "it did not mention the bot, and require_mention is on"
	unaddressed := m.InGroup && !m.Addressed && audience.RequireMention
	switch {
	case m.FromBot && !audience.AllowBots:
		return pass("it came from a bot, and allow_bots is off")
	case m.FromBot && m.Command != "":
		return pass("it is a command from a bot, and only people can give those")
	case unaddressed && (m.FromBot || !audience.AllowBots): // else it still shows that a person has written
		return pass(noMention)
	}
	admitted, err := c.admit(ctx, audience, from)
	switch {
	case err != nil:
		return a, false, err
	case admitted.role == "" && unaddressed:
		return pass(noMention)
	case admitted.role == "":
		return a, false, c.refuseStranger(ctx, audience, from, m)
	case m.Command == "pair": // pairings are the bot's own, wherever the chat is routed
		admitted = admission{profile: c.scope.Name()}
		if admitted.role, err = c.roleOf(ctx, audience, from); err != nil {
			return a, false, err
		}
	}
	past, err := c.formerChat(ctx, m)
	if err != nil {
		return a, false, err
	}
	if m.Unplaced && parentCouldDecide(audience, from) {
		a = c.arrival(m, from, past.named, admission{role: admitted.role, profile: c.scope.Name()})
		a.unroutable = errUnplaced
	} else {
		a = c.arrival(m, from, past.named, admitted)
	}
	var refusal string
	switch {
	case !audience.AllowBots || m.Edited:
	case !m.FromBot && m.Command == "stop":
		a.stoppedBots, err = c.stopBots(ctx, audience, from)
	case !m.FromBot:
		err = c.resetHops(ctx, from)
	default:
		refusal, err = c.countHop(ctx, audience.MaxBotHops, from, cmp.Or(m.Album, m.ID))
	}
	switch {
	case err != nil:
		return a, false, err
	case refusal != "":
		return pass(refusal)
	case unaddressed:
		return pass(noMention)
	}
	return a, !m.Edited || a.unroutable == nil, nil
}

// sessionName gives a direct chat one session, a topic one that its people share, and each person in a group their own.
func (a arrival) sessionName() string {
	if a.InGroup && a.From.Thread == "" {
		return a.named.Chat + ":user:" + a.User
	}
	return placeName(a.named)
}

func placeName(at channel.Address) string {
	if at.Thread == "" {
		return at.Chat
	}
	return at.Chat + ":" + at.Thread
}

func (c chatInbox) arrival(m channel.Inbound, from origin, chat string, admitted admission) arrival {
	a := arrival{Inbound: m, origin: from, shared: m.InGroup && m.From.Thread != "", target: c.tenant, byRoute: admitted.byRoute}
	a.named = channel.Address{Chat: chat, Thread: m.From.Thread}
	var via string
	if admitted.profile != c.scope.Name() {
		target, err := c.tenantNamed(admitted.profile)
		if state := c.stateOfTarget(admitted.profile); state != "" || err != nil {
			a.unroutable = unroutable(state)
		} else {
			a.target, a.origin.Via, a.origin.For, via = target, c.ref(), target.ref(), viaMark+c.scope.ID()
		}
	}
	a.person = profiles.Person{ID: from.Platform + ":" + m.User, Role: admitted.role, Chat: from.Platform + ":" + placeName(a.named) + via, InGroup: m.InGroup}
	a.session = sessions.NewRef(a.target.scope.ID(), from.Platform, a.sessionName()+via)
	return a
}

func unroutable(state string) error {
	return fault.New(fault.Conflict, "route_unavailable", "the profile that answers this chat %s; tell whoever runs this bot, and send it again once that is fixed", cmp.Or(state, "does not exist"))
}

// refuseStranger says nothing in a group, and in a direct chat gives at most a pairing code.
func (c *chatChannel) refuseStranger(ctx context.Context, audience *profiles.Audience, from origin, m channel.Inbound) error {
	cause := "its sender, " + m.User + ", is not on the allow-list"
	if audience.Strangers == "pair" && !m.InGroup && !m.FromBot && !m.Edited {
		outcome, err := c.offerPairing(ctx, from, m)
		if err != nil {
			return err
		}
		cause += "; " + outcome
	}
	c.mu.Lock()
	c.status.LastRefused = m.User
	c.mu.Unlock()
	c.passOver(ctx, m, cause)
	c.record(ctx, audit.Entry{Actor: c.platform.Name() + ":" + m.User, Action: "message.send", Target: m.From.Chat, Code: codeNotAllowed})
	return nil
}

// record audits a refusal, if the entry has a code, or else a change.
func (t *tenant) record(ctx context.Context, entry audit.Entry) {
	entry.ProfileID, entry.Profile, entry.Outcome = t.scope.ID(), t.scope.Name(), audit.Done
	if entry.Code != "" {
		t.options.Audit.Refuse(ctx, t.scope.ID(), entry)
	} else if err := t.options.Audit.Record(ctx, &entry); err != nil {
		t.options.Log.ErrorContext(ctx, "cannot record a change in the audit log", "action", entry.Action, "error", err)
	}
}
