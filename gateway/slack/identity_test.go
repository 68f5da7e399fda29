package slack

import (
	"strings"
	"testing"
	"unicode"

	"bulkhead/internal/channel"
	fake "bulkhead/internal/fake/slack"
	"bulkhead/internal/media"
)

func TestAnOwedReplyGoesOutOnlyUnderItsOwnApp(t *testing.T) {
	r := newRig(t)
	other := r.server.AddApp()
	owed := r.hook(r.app.Compose(fake.Message{User: "U1", Channel: "C1", Text: "<@" + r.app.User + "> hi"}).Events...)[0].From
	r.send(owed, text("before"))

	r.secrets["BOT"] = other.Token
	_, err := r.Send(t.Context(), owed, text("owed"))
	wantVerdict(t, err, channel.Refused, "another Slack app")
	_, err = r.Upload(t.Context(), owed, media.New("a.txt", []byte("owed")))
	wantVerdict(t, err, channel.Refused, "another Slack app")
	if calls := other.Calls(""); len(calls) != 1 || calls[0].Method != "auth.test" {
		t.Errorf("the other app was called with %v", calls)
	}

	r.secrets["BOT"] = r.app.NewToken()
	r.app.FailNext("auth.test", fake.AcceptThenDrop())
	_, err = r.Send(t.Context(), owed, text("owed"))
	wantVerdict(t, err, channel.Retry, "auth.test")
	r.send(owed, text("owed"))
	if sent := r.app.Messages("C1"); len(sent) != 2 {
		t.Errorf("with a new token of its own, the app has sent %v", sent)
	}
}

func FuzzAStampReadsBackTheSame(f *testing.F) {
	f.Add("UBOT1", "https://hooks.slack.com/commands/a")
	f.Add("", "https://hooks.slack.com/commands/a")
	f.Add("UBOT1", "")
	f.Fuzz(func(t *testing.T, bot, address string) {
		if strings.ContainsFunc(bot, unicode.IsSpace) || address != strings.TrimSpace(address) || strings.HasPrefix(address, stampPrefix) {
			t.Skip()
		}
		if made := (stamp{bot, address}); parseStamp(made.String()) != made {
			t.Errorf("%#v came back as %#v", made, parseStamp(made.String()))
		}
	})
}
