package slack

import (
	"errors"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"bulkhead/internal/channel"
	fake "bulkhead/internal/fake/slack"
)

func TestSignatureVector(t *testing.T) {
	const body = `{"type":"url_verification","challenge":"abc"}`
	header := http.Header{"X-Slack-Request-Timestamp": {"1700000000"}, "X-Slack-Signature": {"v0=30cd036a1aa3547d366257b90da96c07e6feb44c7936a2ab807e90d9011c89d0"}}
	for _, c := range []struct {
		secret, body string
		skew         int64
		good         bool
	}{
		{"test-secret", body, 0, true}, {"test-secret", body, 300, true}, {"test-secret", body, -300, true},
		{"test-secret", body, 301, false}, {"test-secret", body, -301, false}, {"other", body, 0, false}, {"test-secret", body + " ", 0, false},
	} {
		if err := verify(c.secret, header, []byte(c.body), time.Unix(1700000000+c.skew, 0)); (err == nil) != c.good || err != nil && !errors.Is(err, channel.ErrForged) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestPlainText(t *testing.T) {
	for text, want := range map[string]string{
		"<@UME> hi": "hi", "<@UME|bot>: /new": "/new", "ask <@UME> now": "ask now", "a &lt;b&gt; &amp;lt;": "a <b> &lt;",
		"&lt;@UME&gt;": "<@UME>", "<@U2> <@U3|ann> <#C1|general> <!here> <!subteam^S1|@ops>": "@U2 @ann #general @here @ops",
		"<https://a.test/?x=1&amp;y=2>": "https://a.test/?x=1&y=2", "<https://a.test|the site>": "the site (https://a.test)",
		"<http://a.test|a.test> <mailto:x@a.test|x@a.test>": "a.test x@a.test", "1 < 2 > 0": "1 < 2 > 0",
	} {
		if got, mentioned := plainText(text, "UME"); got != want || mentioned != strings.Contains(text, "<@UME") {
			t.Errorf("%q gives %q, mentioned %t; want %q", text, got, mentioned, want)
		}
	}
}

func TestEveryWayToACommand(t *testing.T) {
	r := newRig(t)
	r.hook(r.app.Compose(fake.Message{User: "U1", Text: "hi"}).Events...) // shows the user's direct chat
	write := func(text string, mention bool) fake.Posted {
		return r.app.Compose(fake.Message{User: "U1", Channel: "C1", Text: text, Mention: mention})
	}
	for _, c := range []struct {
		posted        fake.Posted
		command, text string
		addressed     bool
	}{
		{write("/status", true), "status", "/status", true},
		{write("!Model two", false), "model", "/Model two", true},
		{write("/stop", false), "stop", "/stop", false},
		{write("!important", false), "", "!important", false},
		{write("/etc/hosts is odd", true), "", "/etc/hosts is odd", true},
		{r.app.Command("U1", "C1", "/bulkhead status"), "status", "/status", true},
		{r.app.Command("U1", "C1", "/bulkhead-shop /release-notes a &amp; b"), "release-notes", "/release-notes a & b", true},
		{r.app.Command("U1", "C1", "/bulkhead"), "help", "/help", true},
		{r.app.Command("U1", "", "/approve always"), "approve", "/approve always", true},
	} {
		if in := r.hook(c.posted.Events...)[0]; in.Command != c.command || in.Text != c.text || in.Addressed != c.addressed || in.From.Chat != c.posted.Channel {
			t.Errorf("want %q as %q, addressed %t; got %+v", c.text, c.command, c.addressed, in)
		}
	}
}

func TestACommandBetweenTwoPeopleGoesToTheUsersOwnChat(t *testing.T) {
	r := newRig(t)
	if chat := r.hook(r.app.Command("U1", "DSHARED", "/new").Events...)[0].From.Chat; chat == "DSHARED" || chat != fake.DirectChat("U1") && chat != "U1" {
		t.Errorf("it went to %s", chat)
	}
}

// patiently takes events with no limit on the time for look-ups, which a busy machine could pass.
func (r *rig) patiently(events ...fake.Event) []channel.Inbound {
	r.t.Helper()
	for _, e := range events {
		var c callback
		_, body := e.Signed("", time.Now())
		decode(body, &c)
		if err := (delivery{r.bot, r, time.Now().Add(time.Minute)}).takeEvent(r.t.Context(), c); err != nil {
			r.t.Fatal(err)
		}
	}
	return r.taken()
}

func TestEitherEventOfAMentionGivesTheWholeMessage(t *testing.T) {
	r := newRig(t)
	parent := r.app.Compose(fake.Message{User: "U2", Channel: "C1", Text: "the build &amp; tests fail"})
	for first := range 2 {
		p := r.app.Compose(fake.Message{User: "U1", Channel: "C1", Thread: parent.TS, Mention: true, Text: "why?", Files: []fake.File{{Name: "a.m4a", Type: "audio/mp4", Data: []byte("abc"), Voice: true}}})
		got := r.patiently(p.Events[first], p.Events[1-first])
		want := channel.Inbound{ID: p.TS, From: channel.Address{Chat: "C1", Thread: parent.TS, ReplyTo: "bot:" + r.app.User}, Guild: fake.Team, User: "U1", UserName: fake.NameOf("U1"), InGroup: true, Addressed: true,
			Text: "why?", Quote: channel.Quote{Author: fake.NameOf("U2"), Text: "the build & tests fail"}, Files: []channel.Attachment{{Name: "a.m4a", Type: "audio/mp4", Size: 3, Voice: true}}}
		if len(got[0].Files) == 1 {
			want.Files[0].ID = got[0].Files[0].ID
		}
		if !reflect.DeepEqual(got[0], want) || got[1].ID != want.ID || got[1].From != want.From {
			t.Errorf("with event %d first:\n got %+v\nwant %+v", first, got, want)
		}
	}
	if calls := len(r.app.Calls("conversations.replies")); calls != 2 {
		t.Errorf("two messages took %d look-ups", calls)
	}
}

func TestASlowAPIDoesNotHoldAMessage(t *testing.T) {
	r := newRig(t)
	r.app.Intercept(func(fake.Call) *fake.Fault { return fake.BlockUntil(make(chan struct{})) })
	for range 3 {
		if got := r.hook(r.app.Compose(fake.Message{User: "U1", Channel: "C1", Mention: true, Text: "hi"}).Events...); len(got) != 2 || got[0].Text != "hi" {
			t.Fatalf("%+v", got)
		}
	}
	if calls := r.app.Calls(""); len(calls) > 2 {
		t.Errorf("a method that hangs is called again: %+v", calls)
	}
}

func TestWithoutItsOwnIDTheBotAsksForARetry(t *testing.T) {
	r := newRig(t)
	e := r.app.Compose(fake.Message{User: "U1", Channel: "C1", Mention: true, Text: "hi"}).Events[1]
	delete(e.Payload, "authorizations")
	r.app.FailNext("auth.test", fake.BadGateway())
	header, body := e.Signed(r.app.SigningSecret, time.Now())
	if _, err := r.Hook(t.Context(), header, body, r); err == nil || len(r.taken()) > 0 {
		t.Fatal("a mention was taken for chatter")
	}
	r.app.Intercept(nil)
	if got := r.patiently(e); !got[0].Addressed {
		t.Errorf("%+v", got)
	}
}

func TestUnknownKindsAreIgnored(t *testing.T) {
	r := newRig(t)
	got := r.hook(
		r.app.Event(fake.Object{"type": "team_join", "user": fake.Object{"id": "U1"}}),
		r.app.Event(fake.Object{"type": "message", "subtype": "channel_join", "user": "U1", "channel": "C1", "ts": "1.0", "text": "joined"}),
		fake.Event{Kind: "events_api", Payload: fake.Object{"type": "something_new"}},
		fake.Event{Kind: "interactive", Payload: fake.Object{"type": "view_submission"}},
		fake.Event{Kind: "slash_commands", Payload: fake.Object{"ssl_check": "1"}})
	if len(got) > 0 {
		t.Errorf("%+v", got)
	}
}

func FuzzPayload(f *testing.F) {
	f.Add(`{"event":{"type":"message","user":"U1","channel":"C1","ts":"1.0","text":"<@UME> !new <a|b>","files":[{"id":"F1"}],"attachments":[{"text":"x"}]}}`)
	f.Add(`{"type":"block_actions","user":{"id":"U1"},"channel":{"id":"C1"},"actions":[{"value":"/deny x"}]}`)
	f.Add(`{"command":"/bulkhead","text":"<!x^y> &amp;","user_id":"U1","channel_id":"D1"}`)
	f.Fuzz(func(t *testing.T, payload string) {
		check := func(in channel.Inbound, ok bool) {
			if ok && (slices.Contains([]string{in.ID, in.User, in.From.Chat}, "") || in.Command != "" && !strings.HasPrefix(strings.ToLower(in.Text), "/"+in.Command)) {
				t.Errorf("%+v", in)
			}
		}
		var c callback
		var s slashCommand
		var i interaction
		for _, into := range []any{&c, &s, &i} {
			decode([]byte(payload), into)
		}
		check(c.inbound(identity{user: "UME"}))
		check(s.inbound(identity{user: "UME"}))
		check(i.inbound())
		escaped := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(payload)
		if got, mentioned := plainText(escaped, "UME"); got != strings.TrimSpace(payload) || mentioned {
			t.Errorf("typed text came back as %q", got)
		}
	})
}
