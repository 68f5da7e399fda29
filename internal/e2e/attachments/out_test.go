package attachments

import (
	"bytes"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
	"bulkhead/internal/llm"
)

func TestFilesFromTheAgent(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		w := start(t, s)
		for _, check := range []func(*world){
			clientsGetFilesEvenIfTheTurnFails, aPictureIsSeenAndSentBackInItsTopic, aRefusedFileBlocksNothing, aFileIsDeliveredAsReliablyAsAText,
		} {
			check(w)
		}
	})
}

// write has the model put files, given as pairs of a name and a content, in the workspace.
func (w *world) write(profile string, files ...string) {
	w.t.Helper()
	for i := 0; i < len(files); i += 2 {
		w.Use(profile, "setup", "write_file", e2e.Args{"path": files[i], "content": files[i+1]})
	}
}

func sending(paths ...string) string {
	var calls []llm.Call
	for _, path := range paths {
		calls = append(calls, e2e.Call("send_file", e2e.Args{"path": path}))
	}
	return e2e.Order(calls...)
}

// describe names each message by its file, or as text.
func describe(sent []telegram.Sent) string {
	var all []string
	for _, s := range sent {
		if s.File == nil {
			all = append(all, "text")
		} else {
			all = append(all, fmt.Sprintf("%s=%s", s.File.Name, s.File.Data))
		}
	}
	return strings.Join(all, " ")
}

func clientsGetFilesEvenIfTheTurnFails(w *world) {
	w.PutProfile("api", e2e.ModelAt(w.model))
	w.write("api", "a.csv", "1,2")
	socket := w.Socket("api")
	socket.Write(e2e.Frame{Type: "subscribe", Session: "s"})
	readUntil(w.t, socket, "subscribed")
	for _, c := range []struct {
		text, frame string
		status      int
	}{{sending("a.csv"), "reply", http.StatusOK}, {"fail " + sending("a.csv"), "error", http.StatusBadGateway}} {
		answer := e2e.Decode[item](post(w.Client, "api", "s", object{"text": c.text}).Want(c.status))
		items := transcript(w.Client, "api", "sessions", "s", "messages")
		for _, holder := range []item{answer, readUntil(w.t, socket, c.frame), items[len(items)-1]} {
			wantFiles(w.t, w.Client, holder.Files, "a.csv", "1,2")
		}
	}
}

func aPictureIsSeenAndSentBackInItsTopic(w *world) {
	const topic = 36
	bot, picture := w.addBot("topics", ""), model.Picture(32, 24).Data
	w.exchange(bot, telegram.Topic(forum, topic, owner, bot.Mention()+" look").With(telegram.File{Kind: "photo", Data: picture}), "photo.jpg")
	seen := w.model.Await(w.t, func(r model.Request) bool { return strings.Contains(r.LastUser(), "photo.jpg") }).LastMessage()
	e2e.Equal(w.t, "whether the model saw it", len(seen.Images) == 1 && bytes.Equal(seen.Images[0].Data, picture), true)

	w.write("topics", "a.txt", "A")
	bot.Queue(telegram.Topic(forum, topic, owner, bot.Mention()+" "+sending(savedAt.FindString(seen.Text), "a.txt")))
	sent := bot.AwaitSent(4)[1:]
	for _, s := range sent {
		e2e.Equal(w.t, "the topic", s.Thread, topic)
	}
	e2e.Equal(w.t, "the messages", describe([]telegram.Sent{sent[0], sent[2]}), "text a.txt=A")
	e2e.Equal(w.t, "whether the photo came back", sent[1].File.Kind == "photo" && bytes.Equal(sent[1].File.Data, picture), true)
}

var savedAt = regexp.MustCompile(`[\w./-]+/[\w.-]*photo\.jpg`)

func aRefusedFileBlocksNothing(w *world) {
	bot := w.addBot("refused", "")
	w.write("refused", "__init__.py", "", "b.txt", "B")
	bot.Queue(telegram.Private(owner, "fail "+sending("__init__.py", "b.txt")))
	sent := bot.AwaitSent(3)
	e2e.Equal(w.t, "the messages", describe(sent), "text text b.txt=B")
	e2e.Equal(w.t, "the apology", bot.AwaitText("I could not answer").ID, sent[0].ID)
	e2e.Equal(w.t, "the excuse", sent[1].Text, "I could not send the file __init__.py (Telegram sendDocument: 400 Bad Request: file must be non-empty).")
}

func aFileIsDeliveredAsReliablyAsAText(w *world) {
	bot := w.addBot("reliable", "")
	w.write("reliable", "a.txt", "A", "b.txt", "B")
	bot.FailNext("sendDocument", telegram.TooManyRequests(1), nil, telegram.AcceptThenHang())
	bot.Queue(telegram.Private(owner, sending("a.txt", "b.txt")))
	bot.AwaitSent(3)
	calls := bot.Calls("sendDocument")
	e2e.Equal(w.t, "whether the 429 was obeyed", calls[1].At.Sub(calls[0].At) >= time.Second, true)
	w.Kill()
	w.Start()
	e2e.Equal(w.t, "the messages", describe(bot.AwaitSent(4)), "text a.txt=A b.txt=B b.txt=B")
	w.Do(http.MethodGet, e2e.ProfilePath("reliable", "deliveries"), nil).Want(http.StatusOK, `"may_duplicate":true`)

	release := make(chan struct{})
	bot.FailNext("sendDocument", telegram.BlockUntil(release))
	bot.Queue(telegram.Private(owner, sending("a.txt", "b.txt")))
	bot.AwaitCalls("sendDocument", 5)
	for _, session := range e2e.Items[struct{ ID string }](w.Do(http.MethodGet, e2e.ProfilePath("reliable", "sessions"), nil)) {
		w.Do(http.MethodDelete, e2e.ProfilePath("reliable", "transcripts", session.ID), nil).Want(http.StatusNoContent)
	}
	close(release)
	bot.AwaitText("I could not send the file b.txt (it has been deleted).")
}
