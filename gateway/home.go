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

// setHome makes a chat the home of the profile that answers in it, which for a routed chat is the target.
func setHome(tx *store.Tx, at origin) error {
	if _, err := tx.Exec(`UPDATE routed_chats SET home = NOT home WHERE profile_id = $1 AND platform = $2
		AND home <> (via_id = $3 AND chat = $4 AND thread = $5 AND user_id = $6)`, at.Platform, at.Via.ID, at.Chat, at.Thread, at.User); err != nil || at.isRouted() {
		return err
	}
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
	if err == nil {
		if role, err := c.roleOf(ctx, config.Audience, origin{User: setBy}); err != nil || role == profiles.Owner {
			return home, err
		}
	}
	home.Chat, home.Thread, _ = strings.Cut(config.Audience.HomeChat, ":")
	return home, nil
}

// homeOrigin is home with routed chats counted. A notice answers no message, so it names no bot, and goes through whichever is there by then.
func (c *chatChannel) homeOrigin(ctx context.Context) (origin, error) {
	routed, err := c.stillRouted(ctx, `home`)
	if err != nil {
		return origin{}, err
	}
	if len(routed) > 0 && routed[0].role == profiles.Owner {
		return routed[0].origin, nil
	}
	home, err := c.home(ctx)
	return origin{Platform: c.platform.Name(), Address: home}, err
}

// toOwners composes a notice for each platform's home chat or, where there is none, for the direct
// chats of its first few listed owners. None means that no owner can be reached.
func (t *tenant) toOwners(ctx context.Context, text string) ([]*outgoing, error) {
	return t.composeForEach(ctx, func(c *chatChannel) string { return c.spellAdded(text) }, (*chatChannel).ownersChats)
}

func (t *tenant) composeForEach(ctx context.Context, textOn func(*chatChannel) string, chatsOf func(*chatChannel, context.Context) ([]origin, error)) ([]*outgoing, error) {
	var notices []*outgoing
	for _, c := range t.channels {
		chats, err := chatsOf(c, ctx)
		if err != nil {
			return nil, err
		}
		for _, to := range chats[:min(len(chats), maxOwnersTold)] {
			if bot := t.channelOf(&to); bot != nil && bot.backlog(to.Chat) < maxBacklog {
				notice, err := bot.composeNotice(to, t.scrub(ctx, textOn(bot)))
				if err != nil {
					return nil, err
				}
				notices = append(notices, notice)
			}
		}
	}
	return notices, nil
}

func (c *chatChannel) ownersChats(ctx context.Context) ([]origin, error) {
	if home, err := c.homeOrigin(ctx); err != nil || home.Chat != "" {
		return []origin{home}, err
	}
	chats := c.directChatsOfOwners()
	for _, bot := range c.routers() {
		for _, direct := range bot.directChatsOfOwners() {
			direct.Via, direct.For = bot.ref(), c.ref()
			if role, err := c.roleAt(ctx, direct); err != nil && !errors.Is(err, errBotSetAside) {
				return nil, err
			} else if role == profiles.Owner {
				chats = append(chats, direct)
			}
		}
	}
	return chats, nil
}

// botOwnersChats is ownersChats on the profile's own bot alone.
func (c *chatChannel) botOwnersChats(ctx context.Context) ([]origin, error) {
	if home, err := c.home(ctx); err != nil || home.Chat != "" {
		return []origin{{Platform: c.platform.Name(), Address: home}}, err
	}
	return c.directChatsOfOwners(), nil
}

func (c *chatChannel) directChatsOfOwners() (chats []origin) {
	config, configured := configOf(c.platform, c.scope.Info().Settings)
	if !configured {
		return nil
	}
	for _, owner := range config.Audience.Owners {
		if direct := (origin{Platform: c.platform.Name(), User: owner, Address: channel.Address{Chat: config.DirectChat(owner)}}); owner != "*" && !slices.Contains(chats, direct) {
			chats = append(chats, direct)
		}
	}
	return chats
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
		home, err := c.homeOrigin(ctx)
		if err != nil {
			return err
		}
		bot := t.channelOf(&home)
		if home.Chat == "" || bot == nil {
			continue
		}
		if bot.backlog(home.Chat) >= maxBacklog {
			return fault.New(fault.TooMany, "queue_full", "the home chat has its limit of %d messages waiting to be sent; try again later", maxBacklog)
		}
		notice, err := bot.composeNotice(home, t.scrub(ctx, text))
		if err != nil {
			return err
		}
		notices = append(notices, notice)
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
	return fault.New(fault.Conflict, "no_home_chat", "profile %s has no home chat; send /sethome to its bot, or set home_chat under channels.telegram, discord or slack", t.scope.Name())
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
