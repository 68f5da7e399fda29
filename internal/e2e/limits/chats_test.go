package limits

import (
	"fmt"
	"net/http"
	"strings"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
)

const owner = 1001

// connect gives the profile a Telegram bot, once.
func (x *trial) connect(mode string) *telegram.Bot {
	if x.bot == nil {
		platform, token := telegram.Start(x.T), fmt.Sprint(x.trials, ":bot-token")
		x.bot = platform.AddBot(token)
		x.bot.AddChat(owner)
		x.configure(fmt.Sprintf("channels: {telegram: {api_url: %s, mode: %s, webhook_secret: HOOK, pace: false, streaming: false, owners: [%d], home_chat: %[3]d}}", platform.URL, mode, owner))
		x.SetSecret(x.profile, "HOOK", hookSecret)
		x.SetSecret(x.profile, "TELEGRAM_BOT_TOKEN", token)
		e2e.Eventually(x.T, "the bot is connected", func() bool { return x.Status(x.profile).Channels["telegram"].State == "connected" })
	}
	return x.bot
}

// chat sends the bot a message, and returns the first part of what it answers.
func (x *trial) chat(m telegram.Message) telegram.Sent {
	bot := x.connect("poll")
	before := len(bot.Sent())
	bot.Queue(m)
	return bot.AwaitSent(before + 1)[before]
}

func chatLimits() []limit {
	return append([]limit{
		{name: "telegram: a webhook's body", at: mib, says: "1 MiB", try: func(x *trial, n int) (string, string) {
			x.connect("webhook")
			return "", x.withHeader("/hooks/"+x.profile+"/telegram", spaced(`{"update_id": 1}`, n), http.Header{"X-Telegram-Bot-Api-Secret-Token": {hookSecret}})
		}},
		{name: "telegram: a part of a reply", at: 4096, says: "it is split", try: func(x *trial, n int) (string, string) {
			x.next.Store(&model.Answer{Text: letters(n)})
			if x.chat(telegram.Private(owner, "a")).Text != letters(n) {
				return "", "it is split"
			}
			return "", ""
		}},
		{name: "chats: wrong pairing codes", at: 5, says: "429 too_many_wrong_codes", try: func(x *trial, n int) (string, string) {
			return x.fill(n, func(string) string {
				if refusal := x.post(x.path("pairings/approve"), object{"code": "ABCDEFGH"}); !strings.HasPrefix(refusal, "404") {
					return refusal
				}
				return ""
			})
		}},
	}, heavy(
		limit{name: "api: a notice", at: mib, says: "413 message_too_large", try: func(x *trial, n int) (string, string) {
			x.connect("poll")
			return "", x.post(x.path("notices"), object{"text": letters(n)})
		}},
		limit{name: "attachments: a file from a chat", at: 20 * mib, says: "20 MiB", try: func(x *trial, n int) (string, string) {
			if answer := x.chat(telegram.Private(owner, "a").With(telegram.File{Name: "f", Data: noise(n)})).Text; answer != "done" {
				return "", answer
			}
			if told := x.last.Load().LastUser(); !strings.Contains(told, fmt.Sprint(n, " bytes")) {
				x.Errorf("the model is told %q", told)
			}
			return "", ""
		}},
	)...)
}
