package slack

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"bulkhead/internal/channel"
	"bulkhead/internal/spawn"
)

const (
	postGap       = time.Second
	editGap       = time.Minute / 50 // chat.update's rate, which all of a workspace's chats share
	unpacedFrames = 100 * time.Millisecond
	streamLingers = 15 * time.Second
	maxLabel      = 75
	// responded is the id of an answer through a response_url, for which Slack gives none.
	responded = "response"
)

func (b *bot) Pace(ctx context.Context, chat string) error {
	if wait := b.holds.left(chat); wait > 0 {
		spawn.Sleep(ctx, wait)
	}
	if b.settings.Pace {
		spawn.Sleep(ctx, b.posts.take(chat, postGap))
	}
	return ctx.Err()
}

func (b *bot) TryPace(chat string) bool {
	return b.holds.left(chat) == 0 && (!b.settings.Pace || b.posts.takeFree(chat, postGap))
}

func (b *bot) FrameInterval(chat string) time.Duration {
	if !b.settings.Pace {
		return unpacedFrames
	}
	return editGap * time.Duration(b.edits.extend(chat, streamLingers))
}

// inChat makes an attempt unless a 429 holds the chat, and keeps the wait of a new one.
func (b *bot) inChat(chat string, attempt func() error) error {
	if wait := b.holds.left(chat); wait > 0 {
		return &channel.SendError{Verdict: channel.Retry, Wait: wait,
			Reason: fmt.Sprintf("Slack's rate limit holds this chat for another %s", wait.Round(time.Second))}
	}
	err := attempt()
	if err != nil && failureOf(err).wait > 0 {
		b.holds.extend(chat, failureOf(err).wait)
	}
	return sendError(err)
}

func (b *bot) Send(ctx context.Context, to channel.Address, part channel.Part) (string, error) {
	var sent struct{ TS, Channel string }
	err := b.inChat(to.Chat, func() error {
		if err := b.checkOwn(ctx, to); err != nil {
			return err
		}
		params := url.Values{"channel": {to.Chat}, "unfurl_links": {"false"}, "unfurl_media": {"false"}}
		if to.Thread != "" {
			params.Set("thread_ts", to.Thread)
		}
		err := b.write(ctx, "chat.postMessage", params, part, &sent)
		if address := parseStamp(to.ReplyTo).responseURL; hasCode(err, "not_in_channel", "channel_not_found") && b.isSlacks(address) {
			sent.TS = responded
			return b.respond(ctx, address, part)
		}
		return err
	})
	if err != nil {
		return "", err
	}
	if to.Thread != "" {
		b.joined.put(messageKey(to.Chat, to.Thread), "")
	}
	if isUser(to.Chat) && isDirect(sent.Channel) {
		b.directs.put(to.Chat, sent.Channel)
	}
	return sent.TS, nil
}

// write calls a second time only after a refusal of the formatting, so it posts at most one message.
func (b *bot) write(ctx context.Context, method string, params url.Values, part channel.Part, result any) error {
	editing := params.Has("ts")
	params.Set("parse", "none")
	params.Set("text", disarm(part.Formatted))
	if editing || len(part.Buttons) > 0 {
		params.Set("blocks", blocksOf(part))
	}
	err := b.call(ctx, method, params, result)
	if !hasCode(err, "invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long") {
		return err
	}
	b.link.Log.WarnContext(ctx, "sending a refused Slack message as plain text", "refusal", err.Error())
	params.Set("text", disarm(part.Plain))
	if editing {
		params.Set("blocks", "[]")
	} else {
		params.Del("blocks")
		params.Set("mrkdwn", "false")
	}
	return b.call(ctx, method, params, result)
}

// disarm leaves no mention in a text, whatever rendered it.
func disarm(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "<!", "&lt;!"), "<@", "&lt;@")
}

// blocksOf returns an empty list for a part without buttons, which takes a message's old ones away.
func blocksOf(part channel.Part) string {
	if len(part.Buttons) == 0 {
		return "[]"
	}
	type object = map[string]any
	buttons := make([]object, len(part.Buttons))
	for i, button := range part.Buttons {
		label := []rune(button.Label)
		buttons[i] = object{"type": "button", "action_id": "command-" + strconv.Itoa(i), "value": button.Command,
			"text": object{"type": "plain_text", "text": string(label[:min(len(label), maxLabel)])}}
	}
	// Without verbatim, Slack makes a mention of a bare @channel.
	blocks, _ := json.Marshal([]object{ //nolint:errchkjson // only strings
		{"type": "section", "text": object{"type": "mrkdwn", "text": disarm(part.Formatted), "verbatim": true}},
		{"type": "actions", "elements": buttons},
	})
	return string(blocks)
}

// respond answers a slash command from a channel that the bot is not in. Only its user sees that.
func (b *bot) respond(ctx context.Context, address string, part channel.Part) error {
	body, _ := json.Marshal(map[string]string{"response_type": "ephemeral", "text": disarm(part.Formatted)}) //nolint:errchkjson // only strings
	if _, failure := b.post(ctx, address, http.Header{"Content-Type": {"application/json"}}, body, callTimeout); failure != nil {
		if failure.verdict == channel.Retry && failure.wait == 0 {
			failure.verdict = channel.Refused // the address lasts for five uses and half an hour
		}
		failure.text = "Slack response_url: " + failure.text + "; invite the bot to the channel"
		return failure
	}
	return nil
}

func (b *bot) Edit(ctx context.Context, in channel.Address, id string, part channel.Part) error {
	return b.change(ctx, in, id, func(params url.Values) error { return b.write(ctx, "chat.update", params, part, nil) })
}

func (b *bot) Delete(ctx context.Context, in channel.Address, id string) error {
	return b.change(ctx, in, id, func(params url.Values) error {
		if err := b.call(ctx, "chat.delete", params, nil); !hasCode(err, "message_not_found") {
			return err
		}
		return nil
	})
}

func (b *bot) change(ctx context.Context, in channel.Address, id string, attempt func(url.Values) error) error {
	if id == responded {
		return &channel.SendError{Verdict: channel.Refused, Reason: "an answer in a channel that the bot is not in cannot be changed"}
	}
	return b.inChat(in.Chat, func() error {
		chat, err := b.conversation(ctx, in.Chat)
		if err != nil {
			return err
		}
		return harmless(attempt(url.Values{"channel": {chat}, "ts": {id}}))
	})
}

// conversation turns a member id into the bot's direct chat with that member.
func (b *bot) conversation(ctx context.Context, chat string) (string, error) {
	if !isUser(chat) {
		return chat, nil
	}
	if direct, known := b.directs.get(chat); known {
		return direct, nil
	}
	var opened struct{ Channel struct{ ID string } }
	if err := b.call(ctx, "conversations.open", url.Values{"users": {chat}}, &opened); err != nil {
		return "", harmless(err)
	}
	if opened.Channel.ID == "" {
		return "", &callError{code: "unknown_method", verdict: channel.Refused, text: "Slack conversations.open: the answer names no chat"}
	}
	b.directs.put(chat, opened.Channel.ID)
	return opened.Channel.ID, nil
}

func isUser(id string) bool { return strings.HasPrefix(id, "U") || strings.HasPrefix(id, "W") }

func isDirect(chat string) bool { return strings.HasPrefix(chat, "D") }

func messageKey(chat, ts string) string { return chat + ":" + ts }
