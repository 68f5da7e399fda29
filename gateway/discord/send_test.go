package discord

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"bulkhead/internal/channel"
	fake "bulkhead/internal/fake/discord"
	"bulkhead/internal/media"
)

func TestSameKeyPostsOnce(t *testing.T) {
	r := newRig(t)
	b, to, part := r.open(), channel.Address{Chat: room, Thread: "501"}, channel.Part{Formatted: "once", Key: "k1"}
	r.FailNext(fake.CreateMessage, fake.AcceptThenDrop())
	_, err := b.Send(t.Context(), to, part)
	failure(t, err, channel.Unknown, "no answer")
	id, err := b.Send(t.Context(), to, part)
	must(t, err)
	equal(t, "the thread", r.shown("501"), "once")
	equal(t, "the id", id, r.Messages("501")[0].ID)
}

func TestEachRefusalHasItsVerdict(t *testing.T) {
	r := newRig(t)
	b := r.open()
	for i, c := range []struct {
		fault   *fake.Fault
		verdict channel.Verdict
		says    string
	}{
		{fake.BadGateway(), channel.Retry, "502"},
		{&fake.Fault{Status: 404}, channel.Retry, "api_url"},
		{&fake.Fault{Status: 413}, channel.Refused, "413"},
		{fake.Refusal(403, 50013, "Missing Permissions"), channel.Refused, "Send Messages"},
		{fake.Refusal(403, 50007, "Cannot send "+r.token), channel.Refused, "Cannot send [token]"},
		{fake.Refusal(401, 0, "401: Unauthorized"), channel.BadToken, "THE_TOKEN"},
	} {
		r.FailNext(fake.CreateMessage, c.fault)
		_, err := b.Send(t.Context(), channel.Address{Chat: room}, channel.Part{Formatted: "hi"})
		failure(t, err, c.verdict, c.says)
		equal(t, "calls", len(r.Calls("")), i+1)
	}
	b.Type(t.Context(), channel.Address{Chat: room})
	equal(t, "calls after a 401", len(r.Calls(fake.Typing)), 0)
}

func TestRefusedReplyOrFormattingIsLeftOut(t *testing.T) {
	r := newRig(t)
	r.FailNext(fake.CreateMessage, fake.Refusal(400, 160002, "Cannot reply without permission to read message history"))
	_, err := r.open().Send(t.Context(), channel.Address{Chat: room, ReplyTo: "1"}, channel.Part{Formatted: strings.Repeat("*", 2001), Plain: "plain"})
	must(t, err)
	equal(t, "the chat", r.shown(room), "plain")
}

func Test429HoldsItsChannelOrAll(t *testing.T) {
	r := newRig(t)
	b, part := r.open(), channel.Part{Formatted: "hi"}
	r.FailNext(fake.CreateMessage, fake.TooManyRequests(35500*time.Second, false), nil, fake.TooManyRequests(time.Hour, true))
	_, err := b.Send(t.Context(), channel.Address{Chat: room}, part)
	equal(t, "the wait", failure(t, err, channel.Retry, "429").Wait, 35500*time.Second)
	b.Type(t.Context(), channel.Address{Chat: room})
	failure(t, b.Edit(t.Context(), channel.Address{Chat: room}, "1", part), channel.Retry, "rate limit")
	equal(t, "calls", len(r.Calls("")), 1)

	thread := channel.Address{Chat: room, Thread: "501"}
	r.send(b, thread, "elsewhere")
	_, err = b.Send(t.Context(), thread, part)
	failure(t, err, channel.Retry, "429")
	_, err = b.Send(t.Context(), channel.Address{Chat: "user-" + ann}, part)
	failure(t, err, channel.Retry, "rate limit")
	equal(t, "calls", len(r.Calls("")), 3)
}

func TestEmptyBucketIsWaitedFor(t *testing.T) {
	r := newRig(t)
	r.Limit(2, 300*time.Millisecond)
	b := r.open()
	for range 6 {
		r.send(b, channel.Address{Chat: room}, "hi")
	}
	equal(t, "429s", r.Exceeded(), 0)
}

func TestPacingKeepsUnderTheGlobalLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, start := limits{spaced: true}, time.Now()
		for i := range 101 {
			must(t, l.admit(t.Context(), request{method: http.MethodPost, route: messagesRoute, ids: []string{strconv.Itoa(i)}}))
		}
		equal(t, "100 gaps took two seconds", time.Since(start) >= 2*time.Second, true)
	})
}

func TestEditRemovesButtonsAndKnowsWhenTheMessageIsGone(t *testing.T) {
	r := newRig(t)
	b, to, part := r.open(), channel.Address{Chat: "user-" + ann}, channel.Part{Formatted: "choose"}
	for i := range 7 {
		part.Buttons = append(part.Buttons, channel.Button{Label: strings.Repeat("é", 90), Command: "/approve " + strconv.Itoa(i)})
	}
	id, err := b.Send(t.Context(), to, part)
	must(t, err)
	equal(t, "buttons", len(r.Messages(fake.DM(ann))[0].Buttons), 7)
	must(t, b.Edit(t.Context(), to, id, channel.Part{Formatted: "chosen"}))
	equal(t, "the chat", r.shown(fake.DM(ann)), "chosen")
	equal(t, "buttons", len(r.Messages(fake.DM(ann))[0].Buttons), 0)
	must(t, b.Delete(t.Context(), to, id))
	must(t, b.Delete(t.Context(), to, id))
	failure(t, b.Edit(t.Context(), to, id, part), channel.Refused, "Unknown Message")
	equal(t, "times the direct chat was opened", len(r.Calls(fake.OpenDM)), 1)
}

func TestMenuHoldsWhatDiscordTakes(t *testing.T) {
	r := newRig(t)
	commands := []channel.Command{{Name: "model", Help: strings.Repeat("long ", 40), Arguments: "NAME"}, {Name: "model"}, {Name: "a.b"}, {Name: strings.Repeat("n", 33)}}
	for i := range 120 {
		commands = append(commands, channel.Command{Name: "skill-" + strconv.Itoa(i)})
	}
	must(t, r.open().Register(t.Context(), commands))
	menu := r.Menu()
	equal(t, "commands", len(menu), 100)
	equal(t, "the option", menu[0].Options[0].Description, "NAME")
	equal(t, "the second", menu[1].Name, "skill-0")
}

func TestFilesGoBothWaysAndOutlastTheirURL(t *testing.T) {
	r := newRig(t)
	b := r.open()
	r.receive(b)
	r.Write(fake.Direct(ann, "").With(fake.File{Name: "voice-message.ogg", Data: []byte("OggS"), Voice: true}))
	in := r.awaitOffered(1)[0]
	equal(t, "voice", in.Files[0].Voice, true)
	for lookups := range 2 {
		data, err := b.Download(t.Context(), in.Files[0])
		must(t, err)
		equal(t, "the file", string(data), "OggS")
		equal(t, "lookups", len(r.Calls(fake.GetMessage)), lookups)
		r.ExpireFiles()
	}
	_, err := b.Upload(t.Context(), in.From, media.New("notes ü.txt", []byte("text")))
	must(t, err)
	sent := r.Messages(fake.DM(ann))[0]
	equal(t, "the upload", sent.File.Name+" "+string(sent.File.Data)+" "+sent.ReplyTo, "notes ü.txt text "+in.ID)
	_, err = b.Upload(t.Context(), in.From, media.File{Name: "big", Data: make([]byte, 11<<20)})
	failure(t, err, channel.Refused, "too large")
}
