package routes

import (
	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/telegram"
)

const otherBot = 50

func fromBot(text string) telegram.Message { return telegram.Group(group, otherBot, text).AsBot() }

func stopEndsBots(w *world) {
	bot := w.bot("front", `owners: ["*"], require_mention: false`)
	w.silence(bot, func() { bot.Queue(fromBot("hello")) }, "front")
	w.configure("front", `owners: ["*"], require_mention: false, allow_bots: true, max_bot_hops: 50`)
	w.silence(bot, func() { bot.Queue(fromBot("/approve")) }, "front")
	w.hang(bot, "front", fromBot(""))
	for _, tool := range w.calls("front")[0].Tools {
		if tool == "delegate_task" {
			w.t.Errorf(`"*" made a bot an owner`)
		}
	}
	bot.Queue(fromBot("waiting"))
	w.expect(bot, telegram.Group(group, member, "/stop"), "Stopped.")
	w.silence(bot, func() { bot.Queue(fromBot("go on")) }, "front")
	w.wantCalls("front", 1)
	w.expect(bot, telegram.Group(group, member, "carry on"), "echo: carry on")
	w.expect(bot, fromBot("gladly"), "echo: gladly")
}

func acrossARestart(w *world) {
	w.PutProfile(w.name("late"), w.document(""))
	bot := w.bot("front", "members: [2, 3, 50], allow_bots: true, max_bot_hops: 2, routes: [{user: 3, profile: ~late}]")
	hop := fromBot(bot.Mention() + " hop")
	var first telegram.Update
	w.next(bot, group, "echo: hop", func() { first = bot.Queue(hop) })
	w.silence(bot, func() {
		bot.OfferAgain(first)
		bot.Queue(telegram.Group(group, otherBot+1, bot.Mention()+" unlisted").AsBot())
	}, "front")
	w.expect(bot, hop, "echo: hop")
	w.pair(bot, "front", stranger, "guest")
	w.expect(bot, telegram.Private(child, "kept"), "Your message is saved")
	w.settle(bot, "front")

	w.server.Kill()
	w.Client = e2e.NewClient(w.t, w.server.Start().URL, w.server.Token)
	w.next(bot, child, "late echo: kept", func() { w.profile("late") })
	w.expect(bot, telegram.Private(stranger, "still in"), "echo: still in")
	w.silence(bot, func() {
		bot.Queue(telegram.Group(group, stranger+1, "a stranger does not count"))
		bot.Queue(hop)
	}, "front")
	bot.Queue(telegram.Group(group, member, "a word to the others"))
	w.expect(bot, hop, "echo: hop")
}
