package gateway

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"bulkhead/internal/channel"
	"bulkhead/internal/fault"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// noticeInterval keeps a lasting trouble from flooding the home chat.
const noticeInterval = time.Hour

// maxOwnersTold is how many owners get a notice on a platform that has no home chat.
const maxOwnersTold = 5

func setHome(tx *store.Tx, at origin) error {
	_, err := tx.Exec(`INSERT INTO home_chats (profile_id, platform, chat, thread, set_by) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (profile_id, platform) DO UPDATE SET chat = $3, thread = $4, set_by = $5`, at.Platform, at.Chat, at.Thread, at.User)
	return err
}

// home returns the chat that /sethome or else the settings name, if any.
// Notices are for owners, so a /sethome counts only while its sender is one.
func (c *chatChannel) home(ctx context.Context) (home channel.Address, err error) {
	config, configured := configOf(c.platform, c.scope.Info().Settings)
	if !configured {
		return home, nil
	}
	var setBy string
	err = c.options.DB.Read(ctx).Get(`SELECT chat, thread, set_by FROM home_chats WHERE profile_id = $1 AND platform = $2`, store.Args{c.platform.Name()}, &home.Chat, &home.Thread, &setBy)
	if err != nil && !errors.Is(err, store.ErrNoRows) {
		return home, err
	}
	if role, allowed := config.Audience.RoleOf(setBy); err != nil || !allowed || role != profiles.Owner {
		home.Chat, home.Thread, _ = strings.Cut(config.Audience.HomeChat, ":")
	}
	return home, nil
}

// toOwners composes a notice for each platform's home chat or, where there is none, for the direct
// chats of its first few listed owners. None means that no owner can be reached.
func (t *tenant) toOwners(ctx context.Context, text string) ([]*outgoing, error) {
	var notices []*outgoing
	text = t.scrub(ctx, text)
	for _, c := range t.channels {
		chats, err := c.ownersChats(ctx)
		if err != nil {
			return nil, err
		}
		for _, chat := range chats {
			if c.backlog(chat.Chat) < maxBacklog {
				notices = append(notices, c.compose(origin{Platform: c.platform.Name(), Address: chat}, text))
			}
		}
	}
	return notices, nil
}

func (c *chatChannel) ownersChats(ctx context.Context) ([]channel.Address, error) {
	config, configured := configOf(c.platform, c.scope.Info().Settings)
	if !configured {
		return nil, nil
	}
	if home, err := c.home(ctx); err != nil || home.Chat != "" {
		return []channel.Address{home}, err
	}
	var chats []channel.Address
	for _, owner := range config.Audience.Owners {
		if direct := (channel.Address{Chat: config.DirectChat(owner)}); owner != "*" && len(chats) < maxOwnersTold && !slices.Contains(chats, direct) {
			chats = append(chats, direct)
		}
	}
	return chats, nil
}

// Notify queues a notice for the home chats of ctx's profile.
func (g *Gateway) Notify(ctx context.Context, text string) error {
	t, err := g.tenants.Get(ctx)
	if err != nil {
		return err
	}
	if err := checkText(text); err != nil {
		return err
	}
	var notices []*outgoing
	for _, c := range t.channels {
		home, err := c.home(ctx)
		if err != nil {
			return err
		}
		if home.Chat == "" {
			continue
		}
		if c.backlog(home.Chat) >= maxBacklog {
			return fault.New(fault.TooMany, "queue_full", "the home chat has its limit of %d messages waiting to be sent; try again later", maxBacklog)
		}
		// A notice answers no bot's message, so it goes through whichever bot the profile has by then.
		notices = append(notices, c.compose(origin{Platform: c.platform.Name(), Address: home}, t.scrub(ctx, text)))
	}
	if len(notices) == 0 {
		return t.noHomeChat()
	}
	return g.options.DB.Write(ctx, func(tx *store.Tx) error {
		for _, notice := range notices {
			if err := notice.enqueue(tx); err != nil {
				return err
			}
		}
		return nil
	})
}

func (t *tenant) noHomeChat() error {
	return fault.New(fault.Conflict, "no_home_chat", "profile %s has no home chat; send /sethome to its bot, or set channels.telegram.home_chat", t.scope.Name())
}

// tellHome reports a trouble to the home chat, if there is one and it has not heard of it lately.
func (t *tenant) tellHome(ctx context.Context, trouble, text string) {
	t.noticesMu.Lock()
	defer t.noticesMu.Unlock()
	if time.Since(t.noticed[trouble]) < noticeInterval {
		return
	}
	if err := t.Notify(ctx, text); err != nil {
		if fault.As(err) == nil {
			t.options.Log.ErrorContext(ctx, "cannot queue a notice", "error", err)
		}
		return
	}
	if t.noticed == nil {
		t.noticed = map[string]time.Time{}
	}
	t.noticed[trouble] = time.Now()
}
