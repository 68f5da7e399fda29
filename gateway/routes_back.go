package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"bulkhead/internal/channel"
	"bulkhead/internal/fault"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// noteRoutedChat lets later work find its way back, since a route by guild or user does not name its chats.
func (b *batch) noteRoutedChat(tx *store.Tx, a arrival) error {
	for _, chat := range slices.Compact([]string{a.From.Chat, a.named.Chat}) {
		if _, err := tx.Exec(`INSERT INTO routed_chats (profile_id, via_id, via_name, platform, guild, chat, thread, user_id, home)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, FALSE) ON CONFLICT DO NOTHING`,
			b.channel.scope.ID(), b.channel.scope.Name(), a.origin.Platform, a.Guild, chat, a.From.Thread, a.User); err != nil {
			return err
		}
	}
	return nil
}

// routedPerson is someone in a chat whose messages a route leads to this profile.
type routedPerson struct {
	origin
	role profiles.Role
}

func (c *chatChannel) onceRouted(ctx context.Context, where string, args ...any) ([]origin, error) {
	found, err := store.Collect(c.options.DB.Read(ctx), `SELECT via_id, via_name, platform, guild, chat, thread, user_id FROM routed_chats
		WHERE profile_id = $1 AND platform = $2 AND `+where, append(store.Args{c.platform.Name()}, args...),
		func(o *origin) []any {
			return []any{&o.Via.ID, &o.Via.Name, &o.Platform, &o.Guild, &o.Chat, &o.Thread, &o.User}
		})
	for i := range found {
		if found[i].For = c.ref(); found[i].Via == c.ref() {
			found[i].Via, found[i].For = profileRef{}, profileRef{}
		}
	}
	return found, err
}

// stillRouted returns those who have written to the profile through a route, and whose messages would reach it now.
func (c *chatChannel) stillRouted(ctx context.Context, where string, args ...any) (people []routedPerson, err error) {
	found, err := c.onceRouted(ctx, where, args...)
	if err != nil {
		return nil, err
	}
	for _, from := range found {
		if role, err := c.roleAt(ctx, from); err != nil && !errors.Is(err, errBotSetAside) {
			return nil, err
		} else if role != "" {
			people = append(people, routedPerson{from, role})
		}
	}
	return people, nil
}

// highestRole returns the best role that a user has in the profile now, through its own bot or any route, or none.
func (c *chatChannel) highestRole(ctx context.Context, user string) (profiles.Role, error) {
	best, err := c.roleAt(ctx, origin{Platform: c.platform.Name(), User: user})
	if err != nil || best == profiles.Owner {
		return best, err
	}
	found, err := c.onceRouted(ctx, `user_id = $3`, user)
	if err != nil {
		return "", err
	}
	var doubt error
	for _, from := range found {
		switch role, err := c.roleAt(ctx, from); {
		case errors.Is(err, errBotSetAside):
			doubt = err
		case err != nil:
			return "", err
		case role == profiles.Owner:
			return role, nil
		case role == profiles.Member || best == "":
			best = role
		}
	}
	if best == "" {
		return "", doubt
	}
	return best, nil
}

// routers returns the other profiles' channels on this platform that have a route to this profile.
func (c *chatChannel) routers() (bots []*chatChannel) {
	for _, info := range c.options.Registry.List() {
		config, configured := configOf(c.platform, info.Settings)
		if !configured || info.ID == c.scope.ID() || !slices.ContainsFunc(config.Audience.Routes, func(r profiles.Route) bool { return r.Profile == c.scope.Name() }) {
			continue
		}
		if other := c.tenantOr(profileRef{info.ID, info.Name}); other != nil {
			bots = append(bots, other.channel(c.platform.Name()))
		}
	}
	return bots
}

// routedChat returns the way to a chat that a bot routes to this profile now, or an empty one. An empty via is any bot.
func (c *chatChannel) routedChat(ctx context.Context, to channel.Address, via string) (origin, error) {
	people, err := c.stillRouted(ctx, `chat = $3 AND thread = $4 AND via_id <> $1 AND $5 IN ('', via_id)`, to.Chat, to.Thread, via)
	if err != nil {
		return origin{}, err
	}
	ways := map[profileRef]origin{}
	for _, person := range people {
		ways[person.Via] = person.origin
	}
	if via == "" { // a route can name a chat in which nobody has written yet
		for _, bot := range c.routers() {
			if bot.namesChatFor(to, c.scope.Name()) {
				ways[bot.ref()] = origin{Platform: c.platform.Name(), Address: to, Via: bot.ref(), For: c.ref()}
			}
		}
	}
	if len(ways) > 1 {
		return origin{}, fault.New(fault.Invalid, "chat_ambiguous", "several bots route the chat %s to profile %s; ask for this in the chat itself", to.Chat, c.scope.Name())
	}
	for _, way := range ways {
		return way, nil
	}
	return origin{}, nil
}

// namesChatFor reports whether a route gives exactly that place to the profile. A thread that no route names does not count,
// since on Discord its id could be any channel's.
func (c *chatChannel) namesChatFor(at channel.Address, profile string) (named bool) {
	config, configured := configOf(c.platform, c.scope.Info().Settings)
	if !configured {
		return false
	}
	for _, route := range config.Audience.Routes {
		if route.Chat == at.Chat && route.Thread == at.Thread && route.User == "" {
			// On Telegram a direct chat has its user's id.
			if named = config.Audience.RouteOf(route.Guild, at.Chat, at.Thread, at.Chat).Profile == profile; !named {
				return false
			}
		}
	}
	return named
}

// served returns the bot's own profile and those that its routes lead to.
func (c *chatChannel) served(audience *profiles.Audience) (tenants []*tenant) {
	names := []string{c.scope.Name()}
	for _, route := range audience.Routes {
		names = append(names, route.Profile)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if t, gone := c.tenantNamed(name); gone == nil {
			tenants = append(tenants, t)
		}
	}
	return tenants
}

// stopTurns ends the running and waiting turns of this bot's messages that match, in every profile that it serves.
func (c *chatChannel) stopTurns(audience *profiles.Audience, matches func(*origin) bool) (err error) {
	for _, t := range c.served(audience) {
		err = errors.Join(err, c.options.DB.Write(t.ctx, func(tx *store.Tx) error {
			return t.stopMatching(tx, func(from *origin) bool { return t.channelOf(from) == c && matches(from) })
		}))
	}
	return err
}

func (t *tenant) stopMatching(tx *store.Tx, matches func(*origin) bool) error {
	type row struct {
		id      int64
		session string
		data    []byte
	}
	open, err := store.Collect(tx, tx.Locking(`SELECT id, session_id, body FROM inbox WHERE profile_id = $1 AND state = 'open' ORDER BY id`), nil,
		func(r *row) []any { return []any{&r.id, &r.session, &r.data} })
	seen := map[string]bool{}
	for _, r := range open {
		var waiting struct{ Origin *origin }
		first := !seen[r.session]
		seen[r.session] = true
		switch {
		case err != nil:
		case json.Unmarshal(r.data, &waiting) != nil || waiting.Origin == nil || !matches(waiting.Origin):
		case first:
			_, err = t.stop(tx, r.session, profiles.Person{Role: profiles.Owner})
		default:
			_, err = tx.Exec(`UPDATE inbox SET stopped = TRUE WHERE profile_id = $1 AND id = $2`, r.id)
		}
	}
	return err
}
