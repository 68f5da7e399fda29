package slack

import (
	"strings"
	"testing"
	"time"

	"bulkhead/internal/channel"
	fake "bulkhead/internal/fake/slack"
)

func (r *rig) wantThrough(text string) {
	r.t.Helper()
	r.app.Write(fake.Message{User: "U1", Text: text})
	r.app.AwaitAcknowledged()
	if got := r.taken(); len(got) == 0 || got[len(got)-1].Text != text {
		r.t.Fatalf("%q was acknowledged, and the inbox has %+v", text, got)
	}
}

func TestTheOldSocketServesUntilTheNewOneIsOpen(t *testing.T) {
	r := newRig(t)
	r.receive()
	r.wantThrough("before")
	release := make(chan struct{})
	r.app.FailNext("apps.connections.open", fake.BlockUntil(release))
	r.app.Disconnect("refresh_requested")
	r.wantThrough("meanwhile")
	close(release)
	r.app.AwaitSockets(2)
	r.wantThrough("after")
	for len(r.reports) > 0 {
		if trouble := <-r.reports; trouble != nil {
			t.Errorf("a refresh is no trouble: %v", trouble)
		}
	}
}

func TestDroppedSocketsAreOpenedAgain(t *testing.T) {
	r := newRig(t)
	r.app.FailNext("apps.connections.open", fake.BadGateway(), fake.AcceptThenDrop())
	r.receive()
	r.awaitTrouble("HTTP 502")
	for range 10 {
		r.wantThrough("hi")
		r.app.DropSockets()
		r.awaitTrouble("lost")
	}
}

func TestASilentSocketIsReplaced(t *testing.T) {
	r := newRig(t)
	r.pingEvery = 100 * time.Millisecond
	r.receive()
	r.wantThrough("before")
	r.app.FreezeSockets()
	r.awaitTrouble("timeout")
	r.wantThrough("after")
}

func TestAnEnvelopeThatWasNotStoredIsNotAcknowledged(t *testing.T) {
	r := newRig(t)
	r.refusals = 1
	r.receive()
	r.app.Write(fake.Message{User: "U1", Text: "kept"})
	r.awaitTrouble("the disk is full")
	r.app.DropSockets()
	r.app.AwaitAcknowledged()
	if got := r.taken(); len(got) == 0 {
		t.Error("it was lost")
	}
}

func TestADisabledLinkIsExplained(t *testing.T) {
	r := newRig(t)
	r.receive()
	r.app.AwaitSockets(1)
	r.app.Disconnect("link_disabled")
	r.awaitTrouble("Socket Mode is off")
}

func TestABadTokenEndsReceiving(t *testing.T) {
	for _, secret := range []string{"BOT", "APP"} {
		t.Run(secret, func(t *testing.T) {
			r := newRig(t)
			r.app.Revoke(r.secrets[secret])
			if err := <-r.receive(); err == nil || !strings.Contains(err.Error(), "token_revoked; set the secret "+secret) {
				t.Error(err)
			}
		})
	}
	t.Run("later", func(t *testing.T) {
		r := newRig(t)
		ended := r.receive()
		r.app.AwaitSockets(1)
		r.app.Revoke(r.app.Token)
		r.app.Deliver(r.app.Event(fake.Object{"type": "tokens_revoked"}))
		if err := <-ended; err == nil {
			t.Error("no cause was given")
		}
	})
}

func TestOwnPostsAreNoInputButRepliesToThemAre(t *testing.T) {
	r := newRig(t)
	r.receive()
	to := channel.Address{Chat: "C1"}
	id := r.send(to, channel.Part{Formatted: "a notice", Buttons: []channel.Button{{Label: "Deny", Command: "/deny x"}}})
	r.app.Press("U1", r.app.Messages("C1")[0], "Deny")
	if err := r.Edit(t.Context(), to, id, text("changed")); err != nil {
		t.Fatal(err)
	}
	r.app.Write(fake.Message{User: "UBOT9", Channel: "C1", Thread: id, Text: "beep"})
	r.app.AwaitAcknowledged()
	got := r.taken()
	if len(got) != 2 {
		t.Fatalf("%+v", got)
	}
	if press := got[0]; press.Text != "/deny x" || press.Command != "deny" || press.RepliesTo != id || press.From.Chat != to.Chat || press.From.Thread != "" || press.User != "U1" || !press.InGroup {
		t.Errorf("%+v", press)
	}
	if reply := got[1]; !reply.FromBot || !reply.Addressed || reply.RepliesTo != id || reply.From.Thread != id {
		t.Errorf("%+v", reply)
	}
}
