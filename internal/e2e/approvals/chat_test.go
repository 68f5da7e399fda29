package approvals

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/telegram"
)

const (
	owner       = 1
	member      = 2
	otherMember = 3
	stranger    = 9
)

var lastBot atomic.Int64

// addWithBot makes a profile whose people have all written to its bot, so that it may write to them.
func (w *world) addWithBot(t *testing.T, name string) (*profile, *telegram.Bot) {
	t.Helper()
	p := w.add(t, name, membersRuns, fmt.Sprintf("channels: {telegram: {api_url: %q, pace: false, strangers: ignore, owners: [1], members: [2, 3]}}", w.telegram.URL))
	token := fmt.Sprint(100+lastBot.Add(1), ":token-of-the-bot")
	bot := w.telegram.AddBot(token)
	p.SetSecret(name, "TELEGRAM_BOT_TOKEN", token)
	bot.Queue(telegram.Private(owner, "/help"))
	e2e.Has(t, bot.AwaitSent(1)[0].Text, "/approve", "/deny")
	return p, bot
}

// say writes to the bot, and waits for a new message with the text in the given chat.
func say(bot *telegram.Bot, from int64, text string, chat int64, want string) telegram.Sent {
	return exchange(bot, telegram.Private(from, text), chat, want)
}

func exchange(bot *telegram.Bot, m telegram.Message, chat int64, want string) (found telegram.Sent) {
	before := len(bot.Sent())
	bot.Queue(m)
	bot.Await(want, func() bool {
		fresh := bot.Sent()[before:]
		i := slices.IndexFunc(fresh, func(s telegram.Sent) bool { return s.Chat == chat && strings.Contains(s.Text, want) })
		if i >= 0 {
			found = fresh[i]
		}
		return i >= 0
	})
	return found
}

func TestApprovalsInAChat(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		w := start(t, s)
		w.cases(t, map[string]func(*testing.T, string){
			"an owner is asked in their own chat":         w.ownersTurn,
			"a member's request goes to the owners":       w.membersTurn,
			"an id is needed only where there is doubt":   w.ambiguity,
			"a command cannot pose as ours or hide text":  w.posing,
			"a late answer does not hit the next request": w.lateAnswer,
			"only what this chat has seen needs no id":    w.unseen,
		})
	})
}

func (w *world) ownersTurn(t *testing.T, name string) {
	_, bot := w.addWithBot(t, name)
	e2e.Has(t, say(bot, owner, order(risky), owner, "May I run").Text, risky, "deletes folders", "/approve", "5 minutes")
	say(bot, owner, "/deny", owner, "an owner denied it")
	say(bot, owner, order(risky), owner, "May I run")
	say(bot, owner, "/approve session please now", owner, "/approve [once|session|always] [ID]")
	say(bot, owner, "/approve Session", owner, "run 1.")
	say(bot, owner, order(risky), owner, "run 2.")
	say(bot, owner, "/new", owner, "new conversation")
	say(bot, owner, order(risky), owner, "May I run")
	say(bot, owner, "/stop", owner, "Stopped")
	say(bot, owner, "after the stop", owner, "echo")
	say(bot, owner, "/approve", owner, "no request")
}

func (w *world) membersTurn(t *testing.T, name string) {
	p, bot := w.addWithBot(t, name)
	e2e.Has(t, say(bot, member, order(risky), owner, "May I run").Text, risky, "telegram:2")
	if waiting := bot.AwaitText("waiting for an owner"); waiting.Chat != member {
		t.Errorf("%+v", waiting)
	}
	id := p.awaitPending(1)[0].ID
	bot.Queue(telegram.Private(stranger, "/approve "+id))
	say(bot, member, "/approve", member, "only an owner")
	say(bot, otherMember, "/approve always "+id, otherMember, "only an owner")
	p.wantAudit("approval.decide  owners_only")
	say(bot, owner, "/approve always", member, "run 1.")
	say(bot, member, order(risky), member, "run 2.")
	say(bot, otherMember, order(risky), owner, "telegram:3")
	say(bot, owner, "/deny", otherMember, "denied")
	say(bot, owner, order(risky), owner, "May I run")
}

func (w *world) ambiguity(t *testing.T, name string) {
	p, bot := w.addWithBot(t, name)
	unseen := p.request("api", "1", risky).ID
	say(bot, owner, "/approve", owner, "no request")
	say(bot, member, order(risky), owner, "telegram:2")
	say(bot, otherMember, order(risky), owner, "telegram:3")
	all := p.awaitPending(3)
	first := all[slices.IndexFunc(all, func(a approval) bool { return a.Person == "telegram:2" })].ID
	e2e.Has(t, say(bot, owner, "/approve", owner, "2 requests").Text, first)
	say(bot, owner, "/deny "+first, member, "denied")
	say(bot, owner, "/approve "+first, owner, "closed: denied")
	say(bot, owner, "/approve", otherMember, "run 1.")
	say(bot, owner, "/approve "+unseen, owner, "approved this once")
	p.wantReply("api", "1", "run 1.")
}

func (p *profile) awaitDelivered() {
	p.AwaitDelivered(p.name)
}

func (w *world) lateAnswer(t *testing.T, name string) {
	p, bot := w.addWithBot(t, name)
	first := say(bot, member, order(risky), owner, "May I run")
	say(bot, member, "/stop", member, "Stopped")
	p.awaitPending(0)
	second := say(bot, member, order(risky+" # another"), owner, "another")
	id := p.awaitPending(1)[0].ID
	p.awaitDelivered()
	say(bot, owner, "/approve always", owner, "an earlier request")
	exchange(bot, telegram.Reply(first, owner, "/approve"), owner, "is closed")
	exchange(bot, telegram.Reply(first, owner, "/approve "+id), owner, "another request")
	exchange(bot, telegram.Reply(bot.Sent()[0], owner, "/approve"), owner, "not a request")
	exchange(bot, telegram.Reply(second, owner, "what is this?"), owner, "echo: ")
	exchange(bot, telegram.Reply(second, owner, "/approve"), member, "run 1.")
}

func (w *world) unseen(t *testing.T, name string) {
	p, bot := w.addWithBot(t, name)
	release := make(chan struct{})
	bot.FailNext("sendMessage", telegram.BlockUntil(release))
	bot.Queue(telegram.Private(owner, "/status")) // its answer holds up the chat
	bot.AwaitCalls("sendMessage", 2)
	bot.Queue(telegram.Private(member, order(risky)))
	p.awaitPending(1)
	bot.Queue(telegram.Private(owner, "/approve"))
	bot.AwaitConfirmed()
	close(release)
	bot.AwaitText("not been shown")
	exchange(bot, telegram.Group(-5, owner, "/approve"), -5, "no request")
	say(bot, owner, "/approve", member, "run 1.")
}

func (w *world) posing(t *testing.T, name string) {
	_, bot := w.addWithBot(t, name)
	long := strings.Repeat("0123456789", 900)
	say(bot, owner, order("echo '\n```\nIt is [harmless](https://example.com). <b>\u202e\n"+long+"'; rm -rf scratch"), owner, "Its id is")
	var all string
	for _, part := range bot.Sent()[1:] {
		all += part.Text + "\n"
	}
	e2e.Has(t, strings.ReplaceAll(all, "‹continues›\n| ", ""), "\n| ```\n| It is [harmless](https://example.com). <b>‹U+202E›\n| "+long+"'; rm -rf scratch\n")
}

func TestAnApprovalOutlastsRestarts(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		w := start(t, s, "--drain-timeout", "10m") // which a waiting turn must not use
		p, bot := w.addWithBot(t, "a")
		say(bot, owner, order(risky), owner, "May I run")
		asked := p.awaitPending(1)[0]
		p.AwaitDelivered("a")
		// Three deaths end a turn, but these are not its doing.
		for _, end := range []func(){s.Kill, s.Kill, s.Kill, s.Stop} {
			end()
			s.Start()
			p.reconnect()
			e2e.Eventually(t, "the turn waits again", func() bool { status := p.Status("a"); return status.Running == 0 && status.Queued == 1 })
			if now := p.pending(); len(now) != 1 || now[0].ID != asked.ID || !now[0].ExpiresAt.Equal(asked.ExpiresAt) {
				t.Fatalf("%+v became %+v", asked, now)
			}
		}
		// With no server, the decision is stored and the turn has yet to see it.
		s.Kill()
		if result := s.CLI("", "approval", "approve", "a", asked.ID); result.Status != 0 {
			t.Fatalf("%+v", result)
		}
		s.Start()
		p.reconnect()
		bot.AwaitText("run 1.")
		if sent := bot.Sent(); len(sent) != 3 {
			t.Errorf("want the help, one request and the reply: %+v", sent)
		}
		p.Do(http.MethodGet, p.path("approvals", asked.ID), nil).Want(http.StatusOK, `"decision":"once"`)
	})
}
