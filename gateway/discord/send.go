package discord

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"bulkhead/internal/channel"
	"bulkhead/internal/excerpt"
	"bulkhead/internal/media"
	"bulkhead/internal/spawn"
)

const (
	typingLasts   = 10 * time.Second
	nonceLasts    = 2 * time.Minute // Discord promises "a few minutes"
	frameGap      = 1200 * time.Millisecond
	unpacedFrames = 200 * time.Millisecond
	buttonsInRow  = 5
	maxLabel      = 80

	messagesRoute = "/channels/*/messages"
	messageRoute  = "/channels/*/messages/*"
)

// content is a message as it is created or edited.
type content struct {
	Text     string `json:"content"`
	Mentions struct {
		Parse [0]string `json:"parse"` // always there and empty, so that no text pings anyone
	} `json:"allowed_mentions"`
	Components  []component `json:"components,omitzero"`
	Attachments []fileSlot  `json:"attachments,omitempty"`
	Flags       int         `json:"flags,omitempty"`

	Reference    reference `json:"message_reference,omitzero"`
	Nonce        string    `json:"nonce,omitempty"`
	EnforceNonce bool      `json:"enforce_nonce,omitempty"`
}

type reference struct {
	Message   string `json:"message_id"`
	MustExist bool   `json:"fail_if_not_exists"`
}

type component struct {
	Type       int         `json:"type"`
	Components []component `json:"components,omitempty"`
	Style      int         `json:"style,omitempty"`
	Label      string      `json:"label,omitempty"`
	CustomID   string      `json:"custom_id,omitempty"`
}

func contentOf(part channel.Part) content {
	const actionRow, button, grey = 1, 2, 2
	c := content{Text: cmp.Or(part.Formatted, part.Plain)}
	for buttons := range slices.Chunk(part.Buttons, buttonsInRow) {
		row := component{Type: actionRow}
		for _, b := range buttons {
			row.Components = append(row.Components, component{Type: button, Style: grey, Label: excerpt.Chars(b.Label, maxLabel), CustomID: b.Command})
		}
		c.Components = append(c.Components, row)
	}
	return c
}

// posted is what Discord says of a message of ours.
type posted struct {
	ID string `json:"id"`
}

// channelOf returns Discord's id of the channel that an address stands for.
func (b *bot) channelOf(ctx context.Context, to channel.Address) (string, error) {
	recipient, direct := strings.CutPrefix(to.Chat, directPrefix)
	if !direct {
		return cmp.Or(to.Thread, to.Chat), nil
	}
	if id, known := b.directs.get(recipient); known {
		return id, nil
	}
	var opened place
	err := b.call(ctx, request{method: http.MethodPost, route: "/users/@me/channels", body: map[string]string{"recipient_id": recipient}}, &opened)
	if err != nil {
		failure := failureOf(err)
		if failure.verdict == channel.Unknown { // no message has gone out
			failure.verdict = channel.Retry
		}
		return "", failure
	}
	b.directs.put(recipient, opened.ID)
	return opened.ID, nil
}

func (b *bot) Pace(ctx context.Context, chat string) error {
	if wait := b.waitToPost(chat); wait > 0 {
		spawn.Sleep(ctx, wait)
	}
	return ctx.Err()
}

func (b *bot) TryPace(chat string) bool { return b.waitToPost(chat) <= 0 }

func (b *bot) waitToPost(chat string) time.Duration {
	return b.limits.peek(request{method: http.MethodPost, route: messagesRoute, ids: []string{chat}})
}

func (b *bot) RemembersFor() time.Duration { return nonceLasts }

func (b *bot) Send(ctx context.Context, to channel.Address, part channel.Part) (string, error) {
	id, err := b.send(ctx, to, part, nil)
	return id, sendError(err)
}

// send calls again only after a refusal that it can mend, each kind once, so it posts at most one message.
func (b *bot) send(ctx context.Context, to channel.Address, part channel.Part, file *media.File) (string, error) {
	c := contentOf(part)
	if file != nil {
		c.Attachments = []fileSlot{{ID: "0", Name: file.Name}}
	}
	if ticket, deferred := parseTicket(to.ReplyTo); deferred {
		if id, err := b.fillOriginal(ctx, ticket, part, c, file); id != "" || err != nil {
			return id, err
		}
	} else if isID(to.ReplyTo) {
		c.Reference.Message = to.ReplyTo
	}
	target, err := b.channelOf(ctx, to)
	if err != nil {
		return "", err
	}
	c.Nonce, c.EnforceNonce = part.Key, part.Key != ""
	for {
		var sent posted
		if err = b.call(ctx, request{method: http.MethodPost, route: messagesRoute, ids: []string{target}, body: c, file: file}, &sent); err == nil {
			return sent.ID, nil
		}
		switch code := failureOf(err).code; {
		case c.Reference.Message != "" && (code == codeCannotReply || code == codeInvalidBody):
			c.Reference = reference{}
		case code == codeInvalidBody && part.Plain != "" && c.Text != part.Plain:
			c.Text = part.Plain
		default:
			return "", err
		}
		b.link.Log.WarnContext(ctx, "sending a refused Discord message another way", "chat", to.Chat, "refusal", err.Error())
	}
}

func (b *bot) FrameInterval(string) time.Duration {
	if b.settings.Pace {
		return frameGap
	}
	return unpacedFrames
}

func (b *bot) Edit(ctx context.Context, in channel.Address, id string, part channel.Part) error {
	c := contentOf(part)
	if c.Components == nil {
		c.Components = []component{} // left out, the old buttons would stay
	}
	return sendError(b.change(ctx, http.MethodPatch, in, id, c))
}

func (b *bot) Delete(ctx context.Context, in channel.Address, id string) error {
	if err := b.change(ctx, http.MethodDelete, in, id, nil); failureOf(err).status != http.StatusNotFound {
		return sendError(err)
	}
	return nil
}

// change prefers an interaction's token, which needs no permission in the channel.
func (b *bot) change(ctx context.Context, method string, in channel.Address, id string, body any) error {
	if ticket, live := b.deferrals.behind(id); live {
		if err := b.call(ctx, ticket.request(method, body, nil), nil); !isDead(err) {
			return err
		}
		b.deferrals.expire(ticket)
	}
	target, err := b.channelOf(ctx, in)
	if err != nil {
		return err
	}
	return b.call(ctx, request{method: method, route: messageRoute, ids: []string{target, id}, body: body}, nil)
}

func (b *bot) Type(ctx context.Context, to channel.Address) time.Duration {
	ctx, cancel := context.WithTimeout(ctx, typingLasts)
	defer cancel()
	if target, err := b.channelOf(ctx, to); err == nil {
		_ = b.call(ctx, request{method: http.MethodPost, route: "/channels/*/typing", ids: []string{target}}, nil) // best effort
	}
	return typingLasts
}
