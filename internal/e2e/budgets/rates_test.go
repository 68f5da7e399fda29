package budgets

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/telegram"
)

func TestLimitsOnPeople(t *testing.T) {
	each(t, map[string]func(*world){
		"only new messages use up the rate":       onlyNewMessagesCount,
		"a flood in a chat gets one refusal":      aFloodGetsOneRefusal,
		"a person's tokens run out for them only": aPersonsTokensRunOut,
	})
}

func onlyNewMessagesCount(w *world) {
	fake := w.add("api", "people: {members: {messages_per_hour: 5}}")
	member, _ := w.Issue("chat", "api")
	other, _ := w.Issue("chat", "api")
	var accepted atomic.Int64
	burst := func(id func(i int) string) int64 {
		accepted.Store(0)
		var all sync.WaitGroup
		for i := range 12 {
			all.Go(func() {
				r, err := member.Try(http.MethodPost, e2e.ProfilePath("api", "sessions", id(i), "messages"), map[string]string{"id": "m", "text": "hello"})
				if r.Status == http.StatusAccepted {
					accepted.Add(1)
				} else if r.Status != http.StatusTooManyRequests {
					w.t.Errorf("got %d %s, %v", r.Status, r.Body, err)
				}
			})
		}
		all.Wait()
		return accepted.Load()
	}
	equal(w, "deliveries of one message", burst(func(int) string { return "same" }), 12)
	equal(w, "further messages", burst(func(i int) string { return fmt.Sprint(i) }), 4)
	member.Send("api", "s", "", "more").WantProblem(http.StatusTooManyRequests, "rate_limited", "5 an hour", "try again in")
	member.SendAndWait("api", "same", "m", "hello").Want(http.StatusOK, `"duplicate":true`)
	other.Ask("api", "s", "hello")
	for range 6 {
		w.Ask("api", "s", "an owner has no limit")
	}
	w.put("api", fake, "people: {members: {messages_per_hour: 6}}")
	member.Ask("api", "s", "more")
}

func aFloodGetsOneRefusal(w *world) {
	w.add("chat", w.channel(`owners: [1], guests: ["*"]`)+"people: {guests: {messages_per_hour: 2}}")
	bot := w.bot("chat")
	w.wantEach(w.write("chat", bot, telegram.Private(7, "/new")), "7: Started")
	flood := slices.Repeat([]telegram.Message{telegram.Private(7, "hello")}, 20)
	w.wantEach(w.write("chat", bot, flood...), "7: I did not take that|try again in", "7: re:", "7: re:")
	w.wantEach(w.write("chat", bot, flood[0], telegram.Private(7, "/new"), telegram.Private(8, "hello")), "7: Started", "8: re:")
}

func aPersonsTokensRunOut(w *world) {
	family := e2e.Midday() + w.channel(`owners: [1], members: [2, 3], home_chat: "1"`)
	fake := w.add("family", family+`people: {named: {"telegram:2": {daily_tokens: 1500}}}`)
	bot := w.bot("family", 1)
	child := telegram.Private(2, "hello")
	w.wantEach(w.write("family", bot, child, child), `1: Budget reached|telegram:2|1000 of 1500 tokens|people.named`, "2: I could not answer: the allowance is used up", "2: re:")
	w.wantEach(w.write("family", bot, child, telegram.Private(3, "hello")), "2: I could not answer", "3: re:")
	w.put("family", fake, family+`people: {named: {"telegram:2": {daily_tokens: 9000}}}`)
	w.wantEach(w.write("family", bot, child), "2: re:")
}
