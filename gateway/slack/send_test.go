package slack

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"bulkhead/internal/channel"
	fake "bulkhead/internal/fake/slack"
	"bulkhead/internal/media"
	"bulkhead/profiles"
)

func text(s string) channel.Part { return channel.Part{Formatted: s, Plain: s} }

func (r *rig) send(to channel.Address, part channel.Part) string {
	r.t.Helper()
	id, err := r.Send(r.t.Context(), to, part)
	if err != nil {
		r.t.Fatal(err)
	}
	return id
}

func wantVerdict(t *testing.T, err error, verdict channel.Verdict, reason string) channel.SendError {
	t.Helper()
	failure, ok := errors.AsType[*channel.SendError](err)
	if !ok || failure.Verdict != verdict || !strings.Contains(failure.Reason, reason) {
		t.Fatalf("got %#v, want verdict %d with %q", err, verdict, reason)
	}
	return *failure
}

func TestASendIsOneAttemptWithAVerdict(t *testing.T) {
	r := newRig(t)
	cases := []struct {
		fault   *fake.Fault
		verdict channel.Verdict
		reason  string
	}{
		{fake.BadGateway(), channel.Retry, "502"}, {fake.AcceptThenDrop(), channel.Unknown, "no answer"},
		{&fake.Fault{Status: http.StatusOK}, channel.Unknown, "api_url"}, {fake.Refusal("internal_error"), channel.Unknown, "internal_error"},
		{fake.Refusal("not_in_channel"), channel.Refused, "invite"}, {fake.Refusal("invalid_auth"), channel.BadToken, "secret BOT"},
	}
	for _, c := range cases {
		r.app.FailNext("chat.postMessage", c.fault)
		_, err := r.Send(t.Context(), channel.Address{Chat: "C1"}, text("hi"))
		wantVerdict(t, err, c.verdict, c.reason)
	}
	if calls := len(r.app.Calls("")); calls != len(cases) {
		t.Errorf("%d sends made %d calls", len(cases), calls)
	}
	r.settings.APIURL = strings.Replace(r.settings.APIURL, "http:", "https:", 1)
	_, err := r.Send(t.Context(), channel.Address{Chat: "C1"}, text("hi"))
	wantVerdict(t, err, channel.Retry, "no answer")
}

func TestA429HoldsItsChatAlone(t *testing.T) {
	r := newRig(t)
	held := channel.Address{Chat: "C1"}
	r.app.FailNext("chat.postMessage", fake.TooManyRequests(3500))
	if _, err := r.Send(t.Context(), held, text("hi")); wantVerdict(t, err, channel.Retry, "429").Wait != 3500*time.Second {
		t.Errorf("%#v", err)
	}
	wantVerdict(t, r.Edit(t.Context(), held, "1.0", text("hi")), channel.Retry, "rate limit")
	r.send(channel.Address{Chat: "C2"}, text("hi"))
	if calls := r.app.Calls(""); len(calls) != 2 || r.TryPace("C1") {
		t.Errorf("%+v", calls)
	}
}

func TestPacing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for pace, want := range map[bool]time.Duration{true: 2 * time.Second, false: 0} {
			b, start := &bot{settings: &profiles.Slack{Pace: pace}}, time.Now()
			for _, chat := range []string{"C1", "C1", "C2", "C1"} {
				if err := b.Pace(t.Context(), chat); err != nil {
					t.Fatal(err)
				}
			}
			if took := time.Since(start); took != want {
				t.Errorf("with pace %t it took %v", pace, took)
			}
			if b.TryPace("C1") == pace || !b.TryPace("C3") || b.TryPace("C3") == pace {
				t.Errorf("with pace %t, TryPace does not keep the gap that Pace does", pace)
			}
		}
		b := &bot{settings: &profiles.Slack{Pace: true}}
		alone, shared := b.FrameInterval("C1"), b.FrameInterval("C2")
		time.Sleep(time.Minute)
		if again := b.FrameInterval("C1"); alone != 1200*time.Millisecond || shared != 2*alone || again != alone {
			t.Errorf("frames come every %v, %v and %v", alone, shared, again)
		}
	})
}

func TestTextNeitherPingsNorUnfurls(t *testing.T) {
	r := newRig(t)
	parts := append(New().Render("<!channel> [x](!here) <@U1> @everyone "+strings.Repeat("a & b ", 1500)), text("<!channel>"))
	for _, part := range parts {
		part.Buttons = []channel.Button{{Label: strings.Repeat("é", 80), Command: "/approve"}, {Label: "Deny", Command: "/deny"}}
		r.send(channel.Address{Chat: "C1"}, part) // the fake fails the test on a mention, or past a limit
	}
	for _, call := range r.app.Calls("") {
		if call.Params.Get("unfurl_links") != "false" || call.Params.Get("unfurl_media") != "false" {
			t.Errorf("%v", call.Params)
		}
	}
}

func TestRefusedFormattingFallsBackToPlainText(t *testing.T) {
	r := newRig(t)
	r.app.FailNext("chat.postMessage", fake.Refusal("invalid_blocks"))
	r.send(channel.Address{Chat: "C1"}, New().Render("**a** < b")[0])
	if got := r.app.Messages("C1"); len(got) != 1 || got[0].Text != "a &lt; b" || !got[0].Plain {
		t.Errorf("%+v", got)
	}
}

func TestAMemberIDServesAsAChat(t *testing.T) {
	r := newRig(t)
	to := channel.Address{Chat: "U1"}
	id := r.send(to, channel.Part{Formatted: "ask", Buttons: []channel.Button{{Label: "Yes", Command: "/approve"}}})
	r.directs = memo{} // as after a restart
	_, err := r.Upload(t.Context(), to, media.File{Name: "a.txt", Data: []byte("abc")})
	if err := errors.Join(err, r.Edit(t.Context(), to, id, text("done"))); err != nil {
		t.Fatal(err)
	}
	if got := r.app.Messages(fake.DirectChat("U1")); len(got) != 2 || got[0].Text != "done" || got[0].Buttons != nil || string(got[1].Files[0].Data) != "abc" {
		t.Errorf("%+v", got)
	}
	if err := errors.Join(r.Delete(t.Context(), to, id), r.Delete(t.Context(), to, id)); err != nil {
		t.Error(err)
	}
	wantVerdict(t, r.Edit(t.Context(), to, id, text("late")), channel.Refused, "message_not_found")
}

func TestOnlyAnUploadsLastStepIsInDoubt(t *testing.T) {
	r := newRig(t)
	for method, verdict := range map[string]channel.Verdict{"files.getUploadURLExternal": channel.Retry, "files.completeUploadExternal": channel.Unknown} {
		r.app.FailNext(method, fake.AcceptThenDrop())
		_, err := r.Upload(t.Context(), channel.Address{Chat: "C1"}, media.File{Name: "a.txt", Data: []byte("abc")})
		wantVerdict(t, err, verdict, method)
	}
}

func TestDownloads(t *testing.T) {
	r := newRig(t)
	files := r.hook(r.app.Compose(fake.Message{User: "U1", Files: []fake.File{
		{Name: "a.txt", Type: "text/plain", Data: []byte("abc")}, {Name: "b.html", Type: "text/html", Data: []byte("abc"), Withheld: true},
	}}).Events...)[0].Files
	for _, file := range files {
		if data, err := r.Download(t.Context(), file); string(data) != "abc" {
			t.Errorf("%+v: %q, %v", file, data, err)
		}
	}
	r.app.DenyFiles()
	_, err := r.Download(t.Context(), files[0])
	wantVerdict(t, err, channel.Refused, "files:read")
}

func TestOnlySlackIsShownTheToken(t *testing.T) {
	r := newRig(t)
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		_, _ = w.Write([]byte("token: " + request.Header.Get("Authorization")))
	}))
	defer other.Close()
	redirecting := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusFound))
	defer redirecting.Close()
	r.settings.APIURL = redirecting.URL
	_, err := r.Download(t.Context(), channel.Attachment{ID: other.URL + "/a"})
	wantVerdict(t, err, channel.Refused, "not kept at Slack")
	if data, err := r.Download(t.Context(), channel.Attachment{ID: redirecting.URL + "/a"}); string(data) != "token: " {
		t.Errorf("%q, %v", data, err)
	}
	for address, want := range map[string]bool{
		"https://files.slack.com/a": true, "http://files.slack.com/a": false, "https://notslack.com/a": false, "https://slack.com.a.test/a": false, "https://slack.com@a.test/": false, "": false,
	} {
		if r.isSlacks(address) != want {
			t.Errorf("%q is Slack's: want %t", address, want)
		}
	}
}
