package slack

import (
	"cmp"
	"context"
	"strings"

	"bulkhead/internal/channel"
	"bulkhead/internal/ids"
)

// identity is how the bot appears in events.
type identity struct {
	user, bot, app string
	token          string // digest of the one that it was learnt with
}

// ID is the same for every app, since a token names neither its app nor its bot. Each reply carries its bot in a stamp instead.
func (b *bot) ID() string { return "app" }

// Identify returns the bot's user name.
func (b *bot) Identify(ctx context.Context) (string, error) {
	token, err := b.readToken(ctx, b.botToken())
	if err != nil {
		return "", err
	}
	var me struct {
		Name string `json:"user"`
		User string `json:"user_id"`
		Bot  string `json:"bot_id"`
	}
	if err := b.call(ctx, "auth.test", nil, &me); err != nil {
		return "", err
	}
	b.me.Store(&identity{user: me.User, bot: me.Bot, token: ids.Digest(token)})
	return cmp.Or(me.Name, me.User), nil
}

// known is empty until Identify has succeeded.
func (b *bot) known() identity { return *cmp.Or(b.me.Load(), &identity{}) }

const stampPrefix = "bot:"

// stamp travels in Address.ReplyTo.
type stamp struct {
	bot         string // the member id of the one that was written to, if that was known
	responseURL string // of a slash command
}

func (s stamp) String() string {
	if s.bot == "" {
		return s.responseURL
	}
	return strings.TrimSpace(stampPrefix + s.bot + " " + s.responseURL)
}

func parseStamp(replyTo string) (s stamp) {
	rest, named := strings.CutPrefix(replyTo, stampPrefix)
	if !named {
		return stamp{responseURL: replyTo}
	}
	s.bot, s.responseURL, _ = strings.Cut(rest, " ")
	return s
}

// checkOwn refuses a reply that another app owes. A new token of the same app is no other.
func (b *bot) checkOwn(ctx context.Context, to channel.Address) error {
	owing := parseStamp(to.ReplyTo).bot
	if owing == "" {
		return nil
	}
	token, err := b.readToken(ctx, b.botToken())
	if err == nil && b.known().token != ids.Digest(token) {
		_, err = b.Identify(ctx)
	}
	if err != nil {
		return harmless(err)
	}
	if me := b.known().user; me != "" && me != owing {
		return &callError{verdict: channel.Refused, text: "the profile now has another Slack app than the one that this message belongs to"}
	}
	return nil
}
