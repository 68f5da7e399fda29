package gateway

import (
	"context"

	"bulkhead/internal/audit"
	"bulkhead/internal/channel"
	"bulkhead/internal/fault"
	"bulkhead/internal/sessions"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// chatInbox is the channel.Inbox of one bot.
type chatInbox struct {
	*chatChannel
	from channel.Bot
}

// arrival is a chat message from someone on the allow-list.
type arrival struct {
	channel.Inbound
	person  profiles.Person
	session sessions.Ref
	shared  bool // several people write in its session
	origin  origin
}

func (c chatInbox) Report(ctx context.Context, trouble error) { c.report(ctx, c.from, trouble) }

func (c chatInbox) Admits(_ context.Context, user string) (allowed bool, err error) {
	if config, configured := configOf(c.platform, c.scope.Info().Settings); configured {
		_, allowed = config.Audience.RoleOf(user)
	}
	return allowed, nil
}

func (c chatInbox) Accept(ctx context.Context, messages []channel.Inbound) error {
	in, err := c.newIntake(ctx)
	if err != nil {
		return err
	}
	config, configured := configOf(c.platform, c.scope.Info().Settings)
	if !configured {
		return channel.ErrNoWebhook
	}
	var arrivals []arrival
	for _, m := range messages {
		if m.FromBot {
			c.passOver(ctx, m, "it came from a bot, and allow_bots is off")
			continue
		}
		if m.InGroup && !m.Addressed && config.Audience.RequireMention {
			c.passOver(ctx, m, "it did not mention the bot, and require_mention is on")
			continue
		}
		// Messages, follow-ups and commands all get their verdict here.
		if role, allowed := config.Audience.RoleOf(m.User); allowed {
			arrivals = append(arrivals, c.arrival(m, role))
		} else {
			c.refuseStranger(ctx, m)
		}
	}
	if len(arrivals) == 0 {
		return nil
	}
	_, notReady := c.readySettings(ctx)
	if notReady != nil && fault.As(notReady) == nil {
		return notReady
	}
	b := &batch{intake: in, channel: c.chatChannel, notReady: notReady}
	err = in.commit(ctx, func(tx *store.Tx) error {
		for _, a := range arrivals {
			if err := b.take(tx, a); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		for _, entry := range b.audited {
			c.record(ctx, entry)
		}
	}
	return err
}

// arrival gives a direct chat one session, a topic one that its people share, and each person in
// a group their own.
func (c chatInbox) arrival(m channel.Inbound, role profiles.Role) arrival {
	platform, name := c.platform.Name(), m.From.Chat
	if m.From.Thread != "" {
		name += ":" + m.From.Thread
	}
	person := profiles.Person{ID: platform + ":" + m.User, Role: role, Chat: platform + ":" + name, InGroup: m.InGroup}
	if m.InGroup && m.From.Thread == "" {
		name += ":user:" + m.User
	}
	return arrival{
		Inbound: m, person: person, session: sessions.NewRef(c.scope.ID(), platform, name), shared: m.InGroup && m.From.Thread != "",
		origin: origin{Platform: platform, Bot: c.from.ID(), User: m.User, Address: m.From},
	}
}

// refuseStranger says nothing in the chat, so that the bot cannot be made to send or be probed.
func (c *chatChannel) refuseStranger(ctx context.Context, m channel.Inbound) {
	c.mu.Lock()
	c.status.LastRefused = m.User
	c.mu.Unlock()
	c.passOver(ctx, m, "its sender, "+m.User+", is not on the allow-list")
	c.record(ctx, audit.Entry{Actor: c.platform.Name() + ":" + m.User, Action: "message.send", Target: m.From.Chat, Code: codeNotAllowed})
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

// stillAdmits checks a waiting message against the settings as they are now, and updates its role.
func (t *tenant) stillAdmits(_ context.Context, settings *profiles.Settings, m *message) (allowed bool, err error) {
	switch {
	case m.Hook != "":
		return hookAdmits(settings, m), nil
	case m.Origin == nil:
		return true, nil
	}
	if config, configured := configOf(t.channelOf(m.Origin).platform, settings); configured {
		m.Role, allowed = config.Audience.RoleOf(m.Origin.User)
	}
	return allowed, nil
}
