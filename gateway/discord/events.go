package discord

import (
	"cmp"
	"context"
	"encoding/json"

	"bulkhead/internal/channel"
)

// decode keeps what it can of a value whose shape has changed. What is then incomplete is ignored.
func (b *bot) decode(ctx context.Context, data []byte, into any) {
	if err := json.Unmarshal(data, into); err != nil {
		b.link.Log.WarnContext(ctx, "part of an event from Discord cannot be read", "error", err)
	}
}

// dispatch holds an event until it is stored, and only then counts its sequence.
func (s *socket) dispatch(ctx context.Context, f frame) error {
	s.progressed = true
	if err := newRetries(s.inbox).Persist(ctx, func() error { return s.handle(ctx, f) }); err != nil {
		return err
	}
	s.keeper.change(func(now *state) { now.Session.Seq = max(now.Session.Seq, f.Seq) })
	if f.Event == "READY" { // until it is saved, a restart would lose what comes while we are down
		s.saveOrWarn(ctx)
	} else {
		select {
		case s.unsaved <- struct{}{}:
		default:
		}
	}
	if s.ready = s.ready || f.Event == "READY" || f.Event == "RESUMED"; s.ready {
		s.inbox.Report(ctx, nil)
	}
	return nil
}

func (s *socket) handle(ctx context.Context, f frame) error {
	switch f.Event {
	case "READY":
		var ready struct {
			Session string `json:"session_id"`
			URL     string `json:"resume_gateway_url"`
			User    user   `json:"user"`
		}
		s.decode(ctx, f.Data, &ready)
		s.keeper.change(func(now *state) {
			now.Session = session{ID: ready.Session, Owner: s.owner, URL: ready.URL, Me: identity{User: ready.User.ID}}
		})
	case "GUILD_CREATE", "THREAD_LIST_SYNC":
		s.learnGuild(ctx, f.Data)
	case "CHANNEL_CREATE", "CHANNEL_UPDATE", "THREAD_CREATE", "THREAD_UPDATE":
		var p place
		s.decode(ctx, f.Data, &p)
		s.remember(p.Guild, p)
	case "MESSAGE_CREATE":
		var m message
		s.decode(ctx, f.Data, &m)
		return s.offer(ctx, m)
	case "INTERACTION_CREATE":
		var i interaction
		s.decode(ctx, f.Data, &i)
		return s.interactBySocket(ctx, i, s.inbox)
	}
	return nil
}

func (r *receiver) learnGuild(ctx context.Context, data []byte) {
	var guild struct {
		ID       string  `json:"id"`
		SyncedID string  `json:"guild_id"`
		Channels []place `json:"channels"`
		Threads  []place `json:"threads"`
		Roles    []struct {
			ID   string `json:"id"`
			Tags struct {
				Bot string `json:"bot_id"`
			} `json:"tags"`
		} `json:"roles"`
	}
	r.decode(ctx, data, &guild)
	r.remember(cmp.Or(guild.ID, guild.SyncedID), append(guild.Channels, guild.Threads...)...)
	r.keeper.change(func(now *state) {
		for _, role := range guild.Roles {
			if me := &now.Session.Me; role.Tags.Bot != "" && role.Tags.Bot == me.User && !me.hasRole(role.ID) {
				me.Roles = append(me.Roles, role.ID)
			}
		}
	})
}

func (r *receiver) offer(ctx context.Context, m message) error {
	in, usable := m.inbound(r.keeper.get().Session.Me, &r.places)
	if !usable {
		return nil
	}
	if m.Guild != "" && (m.ChannelType == nil || isThread(*m.ChannelType)) {
		if err := r.locate(ctx, &in); err != nil {
			return err
		}
	}
	return r.inbox.Accept(ctx, []channel.Inbound{in})
}
