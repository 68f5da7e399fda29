package discord

import (
	"testing"

	"bulkhead/internal/e2e"
	fake "bulkhead/internal/fake/discord"
)

func TestRestartsResumeTheSessionAndAnswerEachMessageOnce(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		w := start(t, s)
		bot := w.add("acme", fake.Token("100", "key"), "streaming: false")
		first := bot.Write(fake.Direct(owner, "one"))
		bot.AwaitMessages("", 1)

		s.Stop()
		bot.AwaitConnected(false)
		bot.FailNext(fake.CreateMessage, fake.AcceptThenHang())
		bot.Write(fake.Direct(owner, "two"))
		s.Start()
		bot.AwaitMessages("", 2)

		s.Kill() // with that send unanswered
		bot.Deliver(first)
		bot.Write(fake.Direct(owner, "three"))
		w.Client = s.Start().Client
		bot.AwaitText("", "three")
		w.settle("acme")
		e2e.Equal(t, "the chat", texts(bot.Messages("")), "echo: one|echo: two|echo: three")
		e2e.Equal(t, "model calls", len(w.model.Requests()), 3)
		e2e.Equal(t, "identifies", bot.Identifies(), 1)
	})
}
