package approvals

import (
	"testing"

	"bulkhead/internal/e2e"
)

func TestAButtonDecidesOnlyItsOwnRequestAndOnlyForAnOwner(t *testing.T) {
	t.Parallel()
	p, bot := start(t, e2e.New(t, "")).addWithBot(t, "a")
	first := say(bot, owner, order(risky), owner, "Its id is")
	bot.Press(first, member, "Approve")
	bot.AwaitText("only an owner")
	p.awaitPending(1)
	bot.Press(first, owner, "Approve")
	bot.AwaitText("run 1.")

	second := say(bot, owner, order(risky), owner, "Its id is")
	waiting := p.awaitPending(1)[0]
	sent := len(bot.Sent())
	bot.Press(first, owner, "Always")
	e2e.Has(t, bot.AwaitSent(sent + 1)[sent].Text, "I did not take that")
	if p.awaitPending(1)[0].ID != waiting.ID {
		t.Fatal("an old button decided a new request")
	}
	bot.Press(second, owner, "Deny")
	bot.AwaitText("an owner denied it")
}
