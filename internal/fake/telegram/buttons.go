package telegram

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	maxButtonData   = 64
	maxPressAnswer  = 200
	maxCommands     = 100
	maxCommandsHelp = 256
)

// Button is a button under a message.
type Button struct {
	Label string `json:"text"`
	Data  string `json:"callback_data"`
}

func readButtons(call Call) ([]Button, *Fault) {
	raw, ok := call.Params["reply_markup"]
	if !ok {
		return nil, nil
	}
	var markup struct {
		Rows [][]Button `json:"inline_keyboard"`
	}
	if json.Unmarshal([]byte(raw), &markup) != nil || markup.Rows == nil {
		return nil, badRequest("can't parse reply keyboard markup JSON object")
	}
	var buttons []Button
	for _, button := range slices.Concat(markup.Rows...) {
		if button.Label == "" || button.Data == "" || len(button.Data) > maxButtonData {
			return nil, badRequest("BUTTON_DATA_INVALID")
		}
		buttons = append(buttons, button)
	}
	return buttons, nil
}

// ComposePress makes the update of a press with any data, as a client is free to send, for Post or QueueUpdates.
func (b *Bot) ComposePress(on Sent, user int64, data string) Update {
	var u Update
	b.change(func() {
		id := fmt.Sprint("4382", len(b.presses))
		b.presses[id] = nil
		u = b.newUpdate(Object{"callback_query": Object{
			"id": id, "from": account(user, false), "message": b.meet(on.Chat).asItStands(on.ID), "chat_instance": fmt.Sprint(on.Chat), "data": data,
		}})
		u.press = id
	})
	return u
}

// Press queues the press of the first button whose label contains the given one.
func (b *Bot) Press(on Sent, user int64, label string) Update {
	b.server.t.Helper()
	i := slices.IndexFunc(on.Buttons, func(button Button) bool { return strings.Contains(button.Label, label) })
	if i < 0 {
		b.server.t.Fatalf("no button %q among %v", label, on.Buttons)
	}
	u := b.ComposePress(on, user, on.Buttons[i].Data)
	b.QueueUpdates(u)
	return u
}

// AwaitAnswer waits until the bot has answered a press, and returns the text that the presser is shown.
func (b *Bot) AwaitAnswer(press Update) string {
	b.server.t.Helper()
	var text *string
	b.Await("the answer to a press", func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		text = b.presses[press.press]
		return text != nil
	})
	return *text
}

func (b *Bot) answerCallbackQuery(call Call) *Fault {
	id, text := call.Params["callback_query_id"], call.Params["text"]
	if answer, known := b.presses[id]; !known || answer != nil {
		return badRequest("query is too old and response timeout expired or query ID is invalid")
	}
	if utf8.RuneCountInString(text) > maxPressAnswer {
		return badRequest("MESSAGE_TOO_LONG")
	}
	b.presses[id] = &text
	return nil
}

// Command is an entry of the bot's menu.
type Command struct {
	Name string `json:"command"`
	Help string `json:"description"`
}

var commandName = regexp.MustCompile(`^[a-z0-9_]{1,32}$`)

func (b *Bot) setMyCommands(call Call) *Fault {
	var menu []Command
	if json.Unmarshal([]byte(call.Params["commands"]), &menu) != nil {
		return badRequest("can't parse commands JSON object")
	}
	if len(menu) > maxCommands {
		return badRequest("BOT_COMMANDS_TOO_MUCH")
	}
	for _, c := range menu {
		if !commandName.MatchString(c.Name) {
			return badRequest("BOT_COMMAND_INVALID")
		}
		if strings.TrimSpace(c.Help) == "" || utf8.RuneCountInString(c.Help) > maxCommandsHelp {
			return badRequest("BOT_COMMAND_DESCRIPTION_INVALID")
		}
	}
	b.menu = menu
	return nil
}

// Menu returns the commands that the bot has registered.
func (b *Bot) Menu() []Command {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.menu)
}
