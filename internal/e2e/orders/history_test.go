package orders

import (
	"slices"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/telegram"
)

func (w *world) undo(t *testing.T) {
	c := w.add(t, "queue")
	c.say(private(owner, "/undo"), "no message to undo")
	c.ask(private(owner, "one"))
	c.ask(private(owner, "two"))
	search := func(query string) telegram.Message {
		return private(owner, e2e.Order(e2e.Call("session_search", e2e.Args{"query": query})))
	}
	c.say(search("two"), "echo: two")
	c.say(private(owner, "/undo"), "took back")
	c.say(private(owner, e2e.Order(e2e.Call("skills_list", nil))), "no skills")
	c.say(private(owner, "/undo"), "What its tools did is not undone")
	c.say(private(owner, "/undo"), "took back")
	c.wantHistory(c.ask(private(owner, "three")), "one", "echo: one", "three")
	c.say(search("two"), "Nothing was found")
	c.say(search("one"), "echo: one")
	c.say(private(owner, "/new"), "new conversation")
	c.say(private(owner, "/undo"), "no message to undo")
	for _, want := range []item{{"assistant", "echo: one", false}, {"user", "two", true}, {"assistant", "echo: two", true}, {"user", "three", false}} {
		if got := c.transcript(); !slices.Contains(got, want) {
			t.Errorf("the transcript lacks %+v: %+v", want, got)
		}
	}
}

func (w *world) undoAfterSummary(t *testing.T) {
	c := w.add(t, "queue")
	c.say(private(owner, "/compress"), "nothing to compress")
	c.ask(private(owner, long("one")))
	c.say(private(owner, "/compress"), "which saves")
	c.say(private(owner, "/compress"), "nothing to compress")
	c.wantHistory(c.ask(private(owner, long("two"))), summary+"\n\n"+long("two"))
	c.say(private(owner, "/compress"), "which saves")
	c.wantHistory(c.ask(private(owner, "/retry")), summary+"\n\n"+long("two"))
	c.say(private(owner, "/undo"), "took back")
	c.say(private(owner, "/undo"), "took back")
	c.wantHistory(c.ask(private(owner, long("three"))), "three")
	c.ask(private(owner, "mistake"))
	c.say(private(owner, "/undo"), "took back")
	c.say(private(owner, "/compress"), "which saves")
	if r := c.lastRequest(); !mentions(r, "three") || mentions(r, "mistake") {
		t.Errorf("the summary was made of %s", r.LastUser())
	}
}

func (w *world) retry(t *testing.T) {
	c := w.add(t, "queue")
	c.ask(private(member, "one"))
	c.hold(private(member, slowCall()))
	c.queue(private(member, "/retry"))
	c.release()
	c.wantSent("echo: one", "no skills", "not undone", "no skills")
	c.wantHistory(c.ask(private(member, "next")), "one", "echo: one", slowCall(), "", "no skills.", "no skills.", "next")
}

func (w *world) sharedTurns(t *testing.T) {
	c := w.add(t, "queue")
	asMember := c.ask(thread(member, "mine"))
	c.say(thread(otherMember, "/undo"), "someone else's")
	c.say(thread(otherMember, "/retry"), "someone else's")
	c.say(thread(member, "/compress"), "only an owner")
	if again := c.ask(thread(owner, "/retry")); !slices.Equal(again.Tools, asMember.Tools) || again.LastUser() != asMember.LastUser() {
		t.Errorf("an owner's /retry asked %q with %q, want %q with %q", again.LastUser(), again.Tools, asMember.LastUser(), asMember.Tools)
	}
	c.say(thread(member, "/undo"), "took back")
	if asOwner := c.ask(thread(owner, "hello")); len(asOwner.Messages) != 1 || slices.Equal(asOwner.Tools, asMember.Tools) {
		t.Errorf("the owner's turn had %+v and %q", asOwner.Messages, asOwner.Tools)
	}
}

func (w *world) rate(t *testing.T) {
	c := w.add(t, "queue", "people: {members: {messages_per_hour: 2}}")
	c.ask(private(member, "one"))
	c.ask(private(member, "/retry"))
	c.say(private(member, "/retry"), "limit of messages")
	c.say(private(member, "/usage"), "2 model calls")
}
