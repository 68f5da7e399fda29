package attachments

import (
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/telegram"
)

func TestAMemberIsToldOfASpentBudgetAndTheOwnerOnlyOnce(t *testing.T) {
	t.Parallel()
	w := start(t, e2e.New(t, ""))
	bot := w.addBot("a", e2e.Midday()+"budget: {daily_tokens: 1}")
	w.exchange(bot, telegram.Private(owner, "/sethome"), "home chat")
	bot.Queue(telegram.Private(member, "hi"))
	answer := bot.AwaitText("I could not answer:")
	e2e.Equal(t, "whether the cause is hidden in "+answer.Text, strings.Contains(answer.Text, "went wrong"), false)
	// The session's next turn begins only after the last has queued its notices.
	bot.Queue(telegram.Private(member, "/new"))
	bot.AwaitText("Started a new conversation")
	bot.Queue(telegram.Private(owner, "/help"))
	bot.AwaitText("Commands")
	notices := -2 // the answers to the commands
	for _, sent := range bot.Sent() {
		if sent.Chat == owner {
			notices++
		}
	}
	e2e.Equal(t, "the number of notices", notices, 1)
}
