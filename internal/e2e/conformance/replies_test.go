package conformance

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"bulkhead/internal/fake/model"
)

func (c *scene) wantWaited(kind write, wait time.Duration) {
	c.t.Helper()
	if at := c.attempts(kind); len(at) != 2 || at[1].Sub(at[0]) < wait {
		c.t.Errorf("the attempts were at %v, want two that are %v apart", at, wait)
	}
}

func limitedSend(c *scene) {
	c.failNext(post, mishap{limit: 2 * time.Second})
	c.say(owner, direct(owner), "hello")
	c.endsWith(direct(owner), "hello")
	c.wantWaited(post, 2*time.Second)
	c.wantDeliveries(delivery{State: "sent"})
}

func outageOfSends(c *scene) {
	c.failNext(post, mishap{down: true}, mishap{down: true})
	c.say(owner, direct(owner), "one")
	c.say(owner, direct(owner), "two")
	c.endsWith(direct(owner), "one", "two")
	c.wantDeliveries(delivery{State: "sent"}, delivery{State: "sent"})
	c.wantModelCalls(2)
}

func unansweredSend(c *scene) {
	c.failNext(post, mishap{drop: true})
	c.say(owner, direct(owner), "hello")
	c.wantOneRepeatAtMost()
}

// code has over 12,000 characters.
func code() (lines string) {
	for i := range 400 {
		lines += fmt.Sprintf("if a < %d && b > c { run(%d) } // 😀\n", i, i)
	}
	return lines
}

func longAnswer() model.Answer { return model.Answer{Text: "```go\n" + code() + "```\n\nThat is all."} }

// wantCode relies on the fakes to refuse a part that is too long or does not parse.
func (c *scene) wantCode(in place) {
	c.t.Helper()
	c.sees(in, "That is all.")
	c.settle()
	var lines strings.Builder
	for _, m := range c.shownIn(in) {
		for line := range strings.Lines(m.Text) {
			if !strings.Contains(line, "run(") {
				continue
			}
			lines.WriteString(strings.Trim(line, "`\n") + "\n")
			if !m.Code {
				c.t.Fatalf("this is no whole code block: %.200q", m.Text)
			}
		}
	}
	if lines.String() != code() {
		c.t.Errorf("the code is not whole, once and in order in %.80q", texts(c.shownIn(in)))
	}
}

func longReply(c *scene) {
	c.failNext(post, mishap{}, mishap{limit: time.Second})
	c.script <- longAnswer()
	c.say(owner, threadA, "write the code")
	c.wantCode(threadA)
}

func longJobResult(c *scene) {
	c.script <- longAnswer()
	c.order(owner, threadB, "/cron add in 1s | write the code")
	c.wantCode(threadB)
}

func awkwardTexts(c *scene) {
	c.script <- model.Answer{Text: strings.Repeat("😀", 5000)}
	c.script <- model.Answer{Text: "*" + strings.Repeat("<&!?", 1024)}
	c.say(owner, direct(owner), "emoji")
	c.say(owner, direct(owner), "punctuation")
	c.settle()
	whole := strings.Join(texts(c.shownIn(direct(owner))), "")
	for mark, want := range map[string]int{"😀": 5000, "*": 1, "<": 1024, "&": 1024, "?": 1024} {
		if got := strings.Count(whole, mark); got != want {
			c.t.Errorf("%s arrived %d times, want %d", mark, got, want)
		}
	}
}

// beginStream has a thread show the first frame of "One two.".
func (c *scene) beginStream() (frame shown, next, finish func()) {
	c.t.Helper()
	c.configure("streaming: true,")
	next, finish = c.stream("One", " two.")
	c.say(owner, threadA, "count")
	return c.sees(threadA, "One …"), next, finish
}

func (c *scene) endsInFrame(frame shown, text string) {
	c.t.Helper()
	if answer := c.endsWith(frame.In, text)[0]; answer.ID != frame.ID || !strings.HasSuffix(answer.Text, text) {
		c.t.Errorf("the answer is %+v, want it in place of %+v", answer, frame)
	}
	c.wantDeliveries(delivery{State: "sent"})
}

// The fakes fail the test for a post or an edit that could ping.
func streamEndsAsOne(c *scene) {
	const pings = "@everyone @here <!channel> <!everyone> <@U1> <@1> <@&7000>"
	c.configure("streaming: true,")
	next, finish := c.stream(pings+" one", " "+pings+" two", " `<!here>` three.")
	asked := c.say(member, threadA, "count")
	frame := c.sees(threadA, "one …")
	c.wantReply(frame, asked)
	next()
	c.sees(threadA, "two …")
	finish()
	c.endsInFrame(frame, "three.")
	if text := c.sees(threadA, "three.").Text; strings.Count(text, "everyone") != 4 {
		c.t.Errorf("words are missing from %q", text)
	}
}

func commandStreams(c *scene) {
	c.configure("streaming: true,")
	_, finish := c.stream("One", " two.")
	asked := c.order(owner, room, "/count")
	frame := c.sees(room, "One …")
	c.wantReply(frame, asked)
	finish()
	c.endsInFrame(frame, "One two.")
}

func longStream(c *scene) {
	c.configure("streaming: true, pace: true,")
	first, second := strings.Repeat("first ", 500)+"one.", strings.Repeat("second ", 400)+"two."
	_, finish := c.stream(first, "\n\n"+second)
	c.say(owner, threadA, "count")
	c.sees(threadA, "one. …")
	finish()
	c.settle()
	all := texts(c.shownIn(threadA))
	if !slices.Equal(strings.Fields(strings.Join(all, " ")), strings.Fields(first+" "+second)) {
		c.t.Errorf("the chat ends with %q", all)
	}
}

func limitedLastEdit(c *scene) {
	frame, _, finish := c.beginStream()
	c.failNext(edit, mishap{limit: 2 * time.Second})
	finish()
	c.endsInFrame(frame, "One two.")
	c.wantWaited(edit, 2*time.Second)
}

func stopRemovesTheFrame(c *scene) {
	c.beginStream()
	c.order(owner, threadA, "/stop")
	c.endsWith(threadA, "Stopped.")
}
