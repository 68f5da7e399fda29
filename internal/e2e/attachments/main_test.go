// Package attachments tests files on their way in and out of the real server.
package attachments

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
	"bulkhead/internal/llm"
)

func TestMain(m *testing.M) { os.Exit(e2e.Run(m)) }

const (
	maxFileBytes = 20 << 20

	owner    = 1
	member   = 2
	stranger = 9
	forum    = -200
)

// world is a running server with a fake Telegram and a fake model.
type world struct {
	*e2e.Server
	t        *testing.T
	telegram *telegram.Server
	model    *model.Server
	bots     int
}

func start(t *testing.T, s *e2e.Server) *world {
	w := &world{Server: s, t: t, telegram: telegram.Start(t), model: model.Start(t, respond)}
	t.Cleanup(s.Kill) // before the fakes give up their ports
	s.Start()
	return w
}

// respond obeys, and fails after the calls of a message that starts with "fail".
func respond(r model.Request) model.Answer {
	if r.LastMessage().Role == llm.Tool && strings.HasPrefix(r.LastUser(), "fail") {
		return model.Answer{Status: http.StatusBadRequest, Body: `{"error":{"message":"the account is closed"}}`}
	}
	return e2e.Obey(r)
}

const botKey = "key-of-the-bot"

// addBot makes a profile with a bot of its own.
func (w *world) addBot(profile, settings string) *telegram.Bot {
	w.t.Helper()
	w.bots++
	token := fmt.Sprintf("%d:%s", 100+w.bots, botKey)
	bot := w.telegram.AddBot(token)
	w.PutProfile(profile, e2e.ModelAt(w.model)+fmt.Sprintf("channels: {telegram: {api_url: %q, pace: false, strangers: ignore, owners: [1], members: [2]}}\n%s", w.telegram.URL, settings))
	w.SetSecret(profile, "TELEGRAM_BOT_TOKEN", token)
	return bot
}

type object = map[string]any

type file struct {
	ID, Name, URL string
	MediaType     string `json:"media_type"`
	Size          int
	Picture       bool
}

// item is a transcript's item, a frame or an answer.
type item struct {
	Type, Role, Text, Code string
	Files                  []file
}

func post(c *e2e.Client, profile, session string, body any) e2e.Response {
	return c.Do(http.MethodPost, e2e.ProfilePath(profile, "sessions", session, "messages?wait=true"), body)
}

func transcript(c *e2e.Client, profile string, path ...string) []item {
	return e2e.Items[item](c.Do(http.MethodGet, e2e.ProfilePath(profile, path...), nil))
}

// onlySession returns the id of a profile's one session.
func (w *world) onlySession(profile string) string {
	w.t.Helper()
	all := e2e.Items[struct{ ID string }](w.Do(http.MethodGet, e2e.ProfilePath(profile, "sessions"), nil))
	e2e.Equal(w.t, "the number of sessions", len(all), 1)
	return all[0].ID
}

// wantFiles downloads files, and compares them with pairs of a name and a content.
func wantFiles(t *testing.T, c *e2e.Client, files []file, want ...string) {
	t.Helper()
	e2e.Equal(t, "the number of files", len(files), len(want)/2)
	for i, f := range files {
		e2e.Equal(t, "the name", f.Name, want[2*i])
		e2e.Equal(t, "the size of "+f.Name, f.Size, len(want[2*i+1]))
		e2e.Equal(t, "the content of "+f.Name, c.Do(http.MethodGet, f.URL, nil).Want(http.StatusOK).Body, want[2*i+1])
	}
}

func readUntil(t *testing.T, socket *e2e.Socket, kind string) item {
	t.Helper()
	_ = socket.SetReadDeadline(time.Now().Add(e2e.Patience))
	for {
		var frame item
		if err := socket.ReadJSON(&frame); err != nil {
			t.Fatal(err)
		}
		if frame.Type == kind {
			return frame
		}
	}
}
