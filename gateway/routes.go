package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"bulkhead/internal/channel"
	"bulkhead/internal/fault"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// origin is the way back to a chat.
type origin struct {
	Platform string `json:"platform"`
	Bot      string `json:"bot"`
	User     string `json:"user,omitempty"`
	FromBot  bool   `json:"from_bot,omitempty"`
	Guild    string `json:"guild,omitempty"`
	channel.Address
	// A routed message came Via the bot of one profile, and is For another.
	Via profileRef `json:"via,omitzero"`
	For profileRef `json:"for,omitzero"`
}

func (o origin) isRouted() bool { return o.Via.ID != "" }

// profileRef names a profile so that a later namesake is not taken for it.
type profileRef struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

func (t *tenant) ref() profileRef { return profileRef{t.scope.ID(), t.scope.Name()} }

// tenantOr returns the named profile's tenant, nil if that has been deleted, or t if none is named.
func (t *tenant) tenantOr(ref profileRef) *tenant {
	if ref.ID == "" {
		return t
	}
	if other, err := t.tenantNamed(ref.Name); err == nil && other.scope.ID() == ref.ID {
		return other
	}
	return nil
}

// channelOf returns the channel that a message came through. For a routed one it is another profile's,
// and must be used with its own context. It is nil if that profile has been deleted.
func (t *tenant) channelOf(from *origin) *chatChannel {
	if owner := t.tenantOr(from.Via); owner != nil {
		return owner.channel(from.Platform)
	}
	return nil
}

// roleOf returns a sender's role on this bot, before any route lowers it. Only someone who is not on the list costs a query.
func (c *chatChannel) roleOf(ctx context.Context, audience *profiles.Audience, from origin) (profiles.Role, error) {
	role, listed := audience.RoleOf(from.User)
	switch {
	case !from.FromBot && !listed:
		return pairedRole(c.options.DB.Read(ctx), c.platform.Name(), from.User)
	case !from.FromBot:
	case !audience.AllowBots:
		return "", nil
	case role == profiles.Owner && !slices.Contains(audience.Owners, from.User):
		return profiles.Member, nil
	}
	return role, nil
}

// admission is a bot's one verdict on a sender in a chat.
type admission struct {
	role    profiles.Role // empty if they are not let in
	profile string        // the name of the one that answers
	byRoute bool
}

// admit needs a context of the bot's profile.
func (c *chatChannel) admit(ctx context.Context, audience *profiles.Audience, from origin) (admission, error) {
	role, err := c.roleOf(ctx, audience, from)
	if err != nil || role == "" {
		return admission{}, err
	}
	route, err := c.routeOf(ctx, audience, from)
	if err != nil || route == nil {
		return admission{role: role, profile: c.scope.Name()}, err
	}
	return admission{profiles.Lower(role, cmp.Or(route.Role, role)), route.Profile, true}, nil
}

// routeOf matches a chat that has moved by either of its ids, since a restricted chat must not slip out of its route.
func (c *chatChannel) routeOf(ctx context.Context, audience *profiles.Audience, from origin) (*profiles.Route, error) {
	former, current := from.Chat, from.Chat
	if from.Guild == "" && from.Chat != from.User && slices.ContainsFunc(audience.Routes, func(r profiles.Route) bool { return r.Chat != "" }) {
		err := c.options.DB.Read(ctx).Get(`SELECT old_chat, new_chat FROM chat_moves WHERE profile_id = $1 AND platform = $2 AND (old_chat = $3 OR new_chat = $3)`,
			store.Args{from.Platform, from.Chat}, &former, &current)
		if err != nil && !errors.Is(err, store.ErrNoRows) {
			return nil, err
		}
	}
	route := audience.RouteOf(from.Guild, current, from.Thread, from.User)
	if before := audience.RouteOf(from.Guild, former, from.Thread, from.User); before != nil && (route == nil || before.Outweighs(route)) {
		return before, nil
	}
	return route, nil
}

var errUnplaced error = fault.New(fault.Conflict, codeUnplaced,
	"I may not look this chat up, so I cannot tell which profile answers it; ask whoever runs this bot to let it view the channel")

const codeUnplaced = "chat_unknown"

// parentCouldDecide reports whether another route would match if the chat were a thread. One that a route names as a chat is none.
func parentCouldDecide(audience *profiles.Audience, from origin) bool {
	if slices.ContainsFunc(audience.Routes, func(r profiles.Route) bool { return r.Chat == from.Chat }) {
		return false
	}
	asChat := audience.RouteOf(from.Guild, from.Chat, "", from.User)
	return slices.ContainsFunc(audience.Routes, func(r profiles.Route) bool {
		return audience.RouteOf(from.Guild, r.Chat, from.Chat, from.User) != asChat
	})
}

// composeNotice is compose for a chat that may have moved since it was named.
func (c *chatChannel) composeNotice(to origin, text string) (out *outgoing, err error) {
	to.Chat, err = c.currentChat(c.ctx, to.Chat)
	return c.compose(to, text), err
}

var errBotSetAside error = fault.New(fault.Conflict, "profile_broken", "the profile whose bot serves this chat is set aside until its settings are fixed")

// admissionAt asks the bot that a message came through, as it is now.
func (t *tenant) admissionAt(ctx context.Context, from origin) (admission, error) {
	c := t.channelOf(&from)
	if c == nil {
		return admission{}, nil
	}
	settings := c.scope.Info().Settings
	if from.isRouted() {
		if ctx = c.ctx; settings == nil {
			return admission{}, errBotSetAside
		}
	}
	config, configured := configOf(c.platform, settings)
	if !configured {
		return admission{}, nil
	}
	return c.admit(ctx, config.Audience, from)
}

// roleAt returns the role that a message from there would have in this profile now, which is empty if it would not get here.
func (t *tenant) roleAt(ctx context.Context, from origin) (profiles.Role, error) {
	now, err := t.admissionAt(ctx, from)
	if err != nil || now.profile != t.scope.Name() {
		return "", err
	}
	return now.role, nil
}

// stillAdmits checks a waiting message against the settings as they are now, and updates its role.
func (t *tenant) stillAdmits(ctx context.Context, settings *profiles.Settings, m *message) (allowed bool, err error) {
	switch {
	case m.Hook != "":
		return hookAdmits(settings, m), nil
	case m.Origin == nil:
		return true, nil
	}
	now, err := t.admissionAt(ctx, *m.Origin)
	switch {
	case errors.Is(err, errBotSetAside):
		return false, &postponed{wait: 5 * time.Second, cause: err.Error()}
	case errors.Is(err, profiles.ErrDeleted):
		return false, nil
	case err != nil || now.role == "":
		return false, err
	case now.profile == t.scope.Name():
		m.Role = now.role
		return true, nil
	}
	if c := t.channelOf(m.Origin); c != nil && !m.Origin.FromBot && !m.stopped {
		err = t.options.DB.WriteHeld(ctx, c.compose(*m.Origin, "This chat was given to another profile while your message waited, so please send it again.").enqueue)
	}
	return false, err
}

// routeWarnings names the routes that lead nowhere.
func (t *tenant) routeWarnings(path string, audience *profiles.Audience) (warnings []string) {
	for i, route := range audience.Routes {
		if state := t.stateOfTarget(route.Profile); state != "" && route.Profile != t.scope.Name() {
			warnings = append(warnings, fmt.Sprintf("%s.routes[%d] leads to the profile %s, which %s, so its messages are refused", path, i, route.Profile, state))
		}
	}
	return warnings
}

// stateOfTarget says why a profile can take no message, or returns "".
func (t *tenant) stateOfTarget(name string) string {
	switch info, err := t.options.Registry.Get(name); {
	case err != nil:
		return "does not exist"
	case info.Settings == nil:
		return "has faulty settings"
	case info.Settings.Template:
		return "is a template"
	case info.Paused:
		return "is paused"
	}
	return ""
}
