package telegram

import (
	"context"
	"slices"
	"strings"
	"time"

	"bulkhead/internal/channel"
)

const (
	buttonsPerRow  = 2 // more would cut their labels short on a phone
	maxButtonBytes = 64
	answerTimeout  = 5 * time.Second
)

type keyboard struct {
	Rows [][]button `json:"inline_keyboard"`
}

type button struct {
	Label string `json:"text"`
	Data  string `json:"callback_data"`
}

// keyboardOf leaves out a button for which Telegram would refuse the whole message.
func keyboardOf(buttons []channel.Button) keyboard {
	var keys []button
	for _, b := range buttons {
		if b.Label != "" && b.Command != "" && len(b.Command) <= maxButtonBytes {
			keys = append(keys, button{b.Label, b.Command})
		}
	}
	return keyboard{slices.Collect(slices.Chunk(keys, buttonsPerRow))}
}

// press is a callback query.
type press struct {
	ID      string   `json:"id"`
	From    user     `json:"from"`
	Message *message `json:"message"`
	Data    string   `json:"data"`
}

// inbound checks the data, which the presser's client is free to make up.
func (p *press) inbound() (channel.Inbound, bool) {
	m := p.Message
	c, isCommand := leadingCommand(p.Data, nil)
	if m == nil || m.Chat.ID == 0 || p.ID == "" || p.From.ID == 0 || !isCommand || c.bot != "" || len(p.Data) > maxButtonBytes {
		return channel.Inbound{}, false
	}
	// A message that has become inaccessible comes without its buttons.
	if keys := slices.Concat(m.Keyboard.Rows...); len(keys) > 0 && !slices.ContainsFunc(keys, func(b button) bool { return b.Data == p.Data }) {
		return channel.Inbound{}, false
	}
	in := m.inboundFrom(p.From)
	in.ID, in.Text, in.Command = "press:"+p.ID, p.Data, strings.ToLower(c.name)
	in.Addressed, in.RepliesTo = true, decimal(m.ID)
	return in, true
}

// answerPresses stops the spinner on each pressed button. A failure only lets it spin until it times out.
func (b *bot) answerPresses(ctx context.Context, updates []update) {
	deadline := time.Now().Add(answerTimeout)
	for _, u := range updates {
		if u.Press == nil || u.Press.ID == "" {
			continue
		}
		params := map[string]string{"callback_query_id": u.Press.ID}
		if _, valid := u.Press.inbound(); !valid {
			params["text"] = "This button no longer works."
		}
		if err := b.call(ctx, "answerCallbackQuery", time.Until(deadline), params, nil); err != nil {
			b.link.Log.DebugContext(ctx, "cannot answer the press of a Telegram button", "error", err)
		}
	}
}
