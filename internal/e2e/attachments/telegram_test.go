package attachments

import (
	"bytes"
	"net/http"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
)

func TestFilesFromTelegram(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		w := start(t, s)
		for _, check := range []func(*world){
			eachKindOfFileArrivesWithItsCaption, onlyWhatIsAdmittedIsDownloaded, aFileThatCannotBeHadGetsAReason,
			aPassingOutageIsRiddenOut, aSlowDownloadHoldsUpNobodyAndSurvivesAKill,
		} {
			check(w)
		}
		e2e.Equal(t, "whether the log has a token", strings.Contains(w.Log(), botKey), false)
	})
}

func note(content string) telegram.File {
	return telegram.File{Name: "note.txt", Data: []byte(content)}
}

// exchange writes to a bot that owes nothing, and wants each of the parts in its next message.
func (w *world) exchange(bot *telegram.Bot, m telegram.Message, parts ...string) {
	w.t.Helper()
	before := len(bot.Sent())
	bot.Queue(m)
	answer := bot.AwaitSent(before + 1)[before].Text
	for _, part := range parts {
		if !strings.Contains(answer, part) {
			w.t.Fatalf("the answer to %q lacks %q: %q", m.Text, part, answer)
		}
	}
}

// received returns the files that came into a profile's one session.
func (w *world) received(profile string) (files []file) {
	for _, item := range transcript(w.Client, profile, "transcripts", w.onlySession(profile)) {
		files = append(files, item.Files...)
	}
	return files
}

func eachKindOfFileArrivesWithItsCaption(w *world) {
	bot, picture := w.addBot("kinds", ""), model.Picture(32, 24).Data
	w.exchange(bot, telegram.Private(owner, "what is this").With(telegram.File{Kind: "photo", Data: picture}), "echo: what is this")
	w.exchange(bot, telegram.Private(owner, "").With(telegram.File{Name: "../a\u202e.csv", Data: []byte("a,b")}), "echo:")
	for _, kind := range []string{"audio", "video"} {
		w.exchange(bot, telegram.Private(owner, "").With(telegram.File{Kind: kind, Data: []byte(kind)}), "echo:")
	}
	wantFiles(w.t, w.Client, w.received("kinds"), "photo.jpg", string(picture), "a.csv", "a,b", "audio", "audio", "video.mp4", "video")
}

func onlyWhatIsAdmittedIsDownloaded(w *world) {
	bot := w.addBot("admits", "")
	bot.Queue(telegram.Private(stranger, "open this").With(note("a stranger's")))
	bot.Queue(telegram.Group(forum, member, "for you all").With(note("unaddressed")))
	w.exchange(bot, telegram.Private(owner, "/help").With(note("with a command")), "Commands")
	w.exchange(bot, telegram.Group(forum, member, bot.Mention()+" look").With(note("addressed")), "echo: look")
	wantFiles(w.t, w.Client, w.received("admits"), "note.txt", "addressed")
	e2e.Equal(w.t, "the calls of getFile", len(bot.Calls("getFile")), 1)
}

func aFileThatCannotBeHadGetsAReason(w *world) {
	bot := w.addBot("lacks", "limits: {attachments_mb: 1}")
	document := func(fields object) telegram.Message {
		return telegram.Message{Chat: member, From: member, Fields: object{"document": fields, "caption": "read this"}}
	}
	w.exchange(bot, document(object{"file_id": "large", "file_size": maxFileBytes + 1}), "too large", "20 MiB")
	e2e.Equal(w.t, "the calls of getFile", len(bot.Calls("getFile")), 0)
	w.exchange(bot, document(object{"file_id": "unknown", "file_name": "plan.pdf"}), "plan.pdf could not be fetched", "send it again")
	bot.FailNext(telegram.Download, telegram.Refusal(http.StatusNotFound, "Not Found"))
	w.exchange(bot, telegram.Private(member, "").With(note("expired")), "note.txt could not be fetched", "404")
	w.exchange(bot, telegram.Private(member, "").With(telegram.File{Data: bytes.Repeat([]byte("x"), 1<<20+1)}), "no room")
	w.exchange(bot, telegram.Private(member, "still there?"), "still there?")

	items := transcript(w.Client, "lacks", "transcripts", w.onlySession("lacks"))
	e2e.Equal(w.t, "the question", items[0].Text, "read this\n\n(This came with a file that did not arrive.)")
	e2e.Equal(w.t, "its outcome", items[1].Code, "file_unavailable")
}

func aPassingOutageIsRiddenOut(w *world) {
	bot := w.addBot("outage", "")
	bot.FailNext("getFile", telegram.BadGateway(), telegram.AcceptThenDrop())
	w.exchange(bot, telegram.Private(owner, "one").With(note("first")), "echo: one")
	bot.FailNext(telegram.Download, telegram.AcceptThenDrop(), telegram.BadGateway())
	w.exchange(bot, telegram.Private(owner, "two").With(note("second")), "echo: two")
	wantFiles(w.t, w.Client, w.received("outage"), "note.txt", "first", "note.txt", "second")
}

func aSlowDownloadHoldsUpNobodyAndSurvivesAKill(w *world) {
	bot := w.addBot("slow", "")
	bot.FailNext(telegram.Download, telegram.AcceptThenHang(), telegram.AcceptThenHang())
	bot.Queue(telegram.Private(owner, "never mind").With(note("stopped")))
	bot.AwaitCalls(telegram.Download, 1)
	w.exchange(bot, telegram.Private(owner, "/stop"), "Stopped")

	bot.Queue(telegram.Private(owner, "first").With(note("late")))
	bot.AwaitCalls(telegram.Download, 2)
	bot.Queue(telegram.Private(owner, "second"))
	w.exchange(bot, telegram.Private(member, "meanwhile"), "echo: meanwhile")
	bot.AwaitConfirmed()
	w.Kill()
	w.Start()
	second := bot.AwaitText("echo: second")
	e2e.Equal(w.t, "whether the answers are in order", bot.AwaitText("echo: first").ID < second.ID, true)
	e2e.Equal(w.t, "the downloads", len(bot.Calls(telegram.Download)), 3)
}
