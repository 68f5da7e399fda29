package streaming

import (
	"slices"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
)

func TestAKillPostsNoSecondMessageAndEndsNoWait(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		s.Start()
		atOnce, again, lastEdit, held := newScene(t, s, 1), newScene(t, s, 2), newScene(t, s, 3), newScene(t, s, 4)
		t.Cleanup(s.Kill)
		all := []*scene{atOnce, again, lastEdit, held}
		var next, finish [4]func()
		for i, c := range all {
			next[i], finish[i] = c.slowly(chunks("One", " two."))
			c.write("count")
		}
		for _, c := range all {
			c.shows("One …")
		}
		// An edit proves that the frame's id is stored.
		for i, c := range all[:2] {
			next[i]()
			c.shows("One two. …")
		}
		lastEdit.bot.FailNext("editMessageText", telegram.BlockUntil(make(chan struct{})))
		finish[2]()
		lastEdit.bot.AwaitCalls("editMessageText", 1)
		held.bot.FailNext("editMessageText", telegram.TooManyRequests(1000))
		next[3]()
		e2e.Eventually(t, "the wait is stored", func() bool {
			return slices.ContainsFunc(held.deliveries(), func(d delivery) bool { return d.NotBefore != "" })
		})
		before := len(held.callsTo(forum))

		s.Kill()
		atOnce.answers <- model.Answer{Text: "Uno dos."}
		_, finishHeld := held.slowly(chunks("Uno", " dos."))
		_, finishAgain := again.slowly(chunks("Uno", " dos."))
		s.Start()
		again.shows("Uno …")
		finishAgain()
		finishHeld()
		for _, c := range all {
			c.Client = e2e.NewClient(t, s.URL, e2e.AdminToken)
		}
		for c, answer := range map[*scene]string{atOnce: "Uno dos.", again: "Uno dos.", lastEdit: "One two."} {
			c.endsWith(forum, answer)
			c.wantPosted(1)
		}
		held.answers <- model.Answer{Text: "Elsewhere."}
		held.bot.Queue(telegram.Private(owner, "hello"))
		held.bot.AwaitText("Elsewhere.")
		if calls := held.callsTo(forum)[before:]; len(calls) > 0 {
			t.Errorf("the held chat got %+v", calls)
		}
	})
}
