package conformance

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/llm"
)

func TestAKillAtAnyStepLosesNothing(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		play(t, s, []behaviour{
			{"messages from the downtime are answered in order", downtime, true},
			{"what is delivered again runs nothing", redeliveryAfterRestart, true},
			{"a cut turn goes before acknowledged and new messages", duringTheModelCall, true},
			{"a cut stream ends in its frame", duringAStream, false},
			{"a frame in doubt is found or owned up to", duringTheFirstFrame(false), false},
			{"so is that of a command", duringTheFirstFrame(true), false},
			{"a cut last edit is made again", duringTheLastEdit, false},
			{"an unsent reply keeps its thread and target", beforeTheSend, false},
			{"a cut send that was lost is made again", duringALostSend, false},
			{"a cut send that arrived is repeated at most once", duringASendThatArrived, false},
			{"a long wait goes on, for its chat alone", duringALongWait, false},
			{"an approval's button still works", duringAnApproval, false},
		}, true)
	})
}

func nothing() {}

// sixMessages returns the answers that they should get.
func (c *scene) sixMessages() (answers []string) {
	for i := range 6 {
		c.say(owner, direct(owner), fmt.Sprint("message ", i))
		answers = append(answers, fmt.Sprint("echo: message ", i))
	}
	return answers
}

// Discord replays only to a session that the server has stored, which its first answer shows.
func downtime(c *scene) {
	c.say(member, room, "hello")
	c.endsWith(room, "hello")
	var answers []string
	c.crash(func() {
		answers = c.sixMessages()
		c.say(member, room, "asked")
		c.write(letter{from: member, in: room, text: "chatter", aside: true})
	})
	c.endsWith(direct(owner), answers...)
	c.endsWith(room, "hello", "asked")
	if fate := c.why(room); fate.State != "passed_over" {
		c.t.Errorf("of the room's last message why says %+v", fate)
	}
}

func redeliveryAfterRestart(c *scene) {
	all := []receipt{c.order(owner, direct(owner), "/whoami"), c.order(owner, direct(owner), "/new"), c.say(owner, direct(owner), "one"), c.say(member, threadA, "two")}
	c.settle()
	c.crash(func() {
		for _, r := range all {
			r.again()
		}
	})
	c.endsWith(direct(owner), "owner", "new conversation", "one")
	c.endsWith(threadA, "two")
	c.wantModelCalls(2)
}

func duringTheModelCall(c *scene) {
	c.say(owner, direct(owner), "slow")
	c.say(owner, direct(owner), "acknowledged")
	c.awaitTaken()
	c.request("slow")
	c.crash(func() { c.say(owner, direct(owner), "new") })
	c.awaitTaken()
	c.await("the turn to go on", func() bool { return len(c.model.Requests()) >= 2 })
	c.await("one turn to run and two to wait", func() bool {
		status := c.Status(c.profile)
		// On PostgreSQL a message can come while the inbox is counted, which leaves the count off until the session is empty.
		return status.Running == 1 && (status.Queued == 2 || c.server.Database != "")
	})
	c.wantModelCalls(2)
	close(c.goOn)
	c.endsWith(direct(owner), "slow", "acknowledged", "new")
	history := mapped(c.request("new").Messages, func(m llm.Message) string { return m.Text })
	if want := []string{"slow", "echo: slow", "acknowledged", "echo: acknowledged", "new"}; !slices.Equal(history, want) {
		c.t.Errorf("the history is %q, want %q", history, want)
	}
}

func duringAStream(c *scene) {
	frame, next, _ := c.beginStream()
	next()
	c.sees(threadA, "One two. …") // an edit proves that the frame's id is stored
	var finish func()
	c.crash(func() { _, finish = c.stream("Uno", " dos.") })
	c.sees(threadA, "Uno …")
	finish()
	c.endsInFrame(frame, "Uno dos.")
}

func duringTheFirstFrame(byCommand bool) func(*scene) {
	return func(c *scene) {
		c.configure("streaming: true,")
		c.failNext(post, mishap{hang: true})
		c.stream("One", " two.")
		if byCommand {
			c.order(owner, room, "/count")
		} else {
			c.say(owner, room, "count")
		}
		c.sees(room, "One …")
		c.crash(func() { c.script <- model.Answer{Text: "Uno dos."} })
		if c.takesKeys {
			c.endsWith(room, "Uno dos.")
		} else {
			c.endsWith(room, "One …", "Uno dos.")
		}
		c.wantDeliveries(delivery{State: "sent", MayDuplicate: !c.takesKeys})
	}
}

func duringTheLastEdit(c *scene) {
	frame, _, finish := c.beginStream()
	c.failNext(edit, mishap{stall: true})
	finish()
	c.await("the edit", func() bool { return len(c.attempts(edit)) > 0 && c.deliveries()[0].State == "pending" })
	c.crash(nothing)
	c.endsInFrame(frame, "One two.")
	c.wantModelCalls(1)
}

func (c *scene) awaitStoredWait() {
	c.t.Helper()
	c.await("a delivery to be told to wait", func() bool {
		return slices.ContainsFunc(c.deliveries(), func(d delivery) bool { return d.NotBefore != "" })
	})
}

func beforeTheSend(c *scene) {
	c.failNext(post, slices.Repeat([]mishap{{limit: time.Second}}, 1000)...)
	asked := c.say(member, threadB, "hello")
	c.awaitStoredWait()
	c.crash(func() { c.failNext(post) })
	c.wantReply(c.endsWith(threadB, "hello")[0], asked)
	c.wantModelCalls(1)
}

func duringALostSend(c *scene) {
	c.failNext(post, mishap{stall: true})
	c.say(owner, direct(owner), "hello")
	c.await("the send", func() bool { return len(c.attempts(post)) > 0 })
	c.crash(nothing)
	c.endsWith(direct(owner), "hello")
	c.wantModelCalls(1)
}

func duringASendThatArrived(c *scene) {
	c.failNext(post, mishap{hang: true})
	c.say(owner, direct(owner), "hello")
	c.sees(direct(owner), "hello")
	c.crash(nothing)
	c.wantOneRepeatAtMost()
}

// wantOneRepeatAtMost is the policy for the answer to "hello", whose first send arrived unanswered.
func (c *scene) wantOneRepeatAtMost() {
	c.t.Helper()
	if c.takesKeys {
		c.endsWith(direct(owner), "hello")
	} else {
		c.endsWith(direct(owner), "hello", "hello")
	}
	c.wantDeliveries(delivery{State: "sent", MayDuplicate: !c.takesKeys})
	c.wantModelCalls(1)
}

func duringALongWait(c *scene) {
	c.failNext(post, mishap{limit: 1000 * time.Second})
	c.say(owner, room, "held")
	c.awaitStoredWait()
	if got := c.Status(c.profile).Channels[c.platform].Undelivered; got != 1 {
		c.t.Errorf("the status shows %d undelivered, want 1", got)
	}
	c.crash(nothing)
	c.order(owner, room, "/status")
	c.say(member, direct(member), "elsewhere")
	c.sees(direct(member), "elsewhere")
	if held := c.shownIn(room); len(held) > 0 || len(c.attempts(post)) != 2 {
		c.t.Errorf("after %d posts, the chat that has to wait shows %q", len(c.attempts(post)), texts(held))
	}
	if fate := c.why(room); fate.State != "undelivered" || !strings.Contains(fate.Cause, "wait") {
		c.t.Errorf("why says %+v", fate)
	}
}

func duringAnApproval(c *scene) {
	c.say(owner, threadA, risky())
	request := c.sees(threadA, "May I run")
	c.await("the request to be sent", func() bool { return c.deliveries()[0].State == "sent" })
	c.crash(func() { request.press(owner, "Approve") })
	c.sees(threadA, "ran42")
}
