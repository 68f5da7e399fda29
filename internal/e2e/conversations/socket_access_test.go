package conversations

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
)

func TestSocketNeedsATokenAndAnAllowedOrigin(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		s.Args = []string{"--allow-origin", "https://app.example.com"}
		b := newBot(t, s.Start(), "acme", model.OpenAI)
		newBot(t, s, "other", model.OpenAI)
		chat, _ := s.Issue("chat", b.name)
		stranger, _ := s.Issue("chat", "other")
		viewer, _ := s.Issue("viewer", "")
		for _, c := range []struct {
			token, origin string
			status        int
		}{
			{"", "", 401}, {"", s.URL, 401}, {"wrong", "", 401}, {viewer.Token, "", 403}, {stranger.Token, "", 404},
			{chat.Token, "https://foreign.example", 403}, {chat.Token, "null", 403}, {chat.Token, "http://127.0.0.1:1", 403},
			{chat.Token, "http://app.example.com", 403}, {chat.Token, "https://app.example.com.foreign.example", 403},
			{chat.Token, "", 101}, {chat.Token, s.URL, 101}, {chat.Token, "https://app.example.com", 101},
		} {
			for name, value := range map[string]string{"Authorization": "Bearer " + c.token, "Sec-WebSocket-Protocol": "bulkhead.v1, bearer." + c.token} {
				header := http.Header{}
				if c.token != "" {
					header.Set(name, value)
				}
				if c.origin != "" {
					header.Set("Origin", c.origin)
				}
				_, status := s.Dial(b.name, header)
				e2e.Equal(t, fmt.Sprint("the status for ", header), status, c.status)
			}
		}
	})
}

func TestBrowserSendsItsTokenAsASubprotocolAndNeverInTheURL(t *testing.T) {
	eachBot(t, func(t *testing.T, b *bot) {
		chat, _ := b.server.Issue("chat", b.name)
		socket, status := chat.Dial(b.name, http.Header{"Sec-Websocket-Protocol": {"bearer." + chat.Token + ", bulkhead.v1"}})
		e2e.Equal(t, "the status", status, http.StatusSwitchingProtocols)
		e2e.Equal(t, "the chosen subprotocol", socket.Subprotocol(), "bulkhead.v1")
		say(socket, "s", "hi")
		socket.ReadUntil("reply")
		e2e.Equal(t, "the items of the token's own session", len(chat.Messages(b.name, "s")), 2)

		address := "ws" + strings.TrimPrefix(chat.URL, "http") + e2e.ProfilePath(b.name, "ws") + "?token=" + chat.Token + "&access_token=" + chat.Token
		_, response, err := new(websocket.Dialer).Dial(address, nil)
		if response == nil || response.StatusCode != http.StatusUnauthorized {
			t.Fatalf("a token in the URL got %v and %v", response, err)
		}
		e2e.Lacks(t, b.server.Log(), chat.Token)
	})
}

func TestRevocationAndDeletionCloseSockets(t *testing.T) {
	eachBot(t, func(t *testing.T, b *bot) {
		newBot(t, b.server, "other", model.OpenAI)
		chat, id := b.server.Issue("chat", b.name)
		revoked, admin, bystander := chat.Socket(b.name), b.server.Socket(b.name), b.server.Socket("other")
		say(revoked, "s", "hold")
		held := b.next()
		revoked.ReadUntil("message")
		b.server.Do(http.MethodDelete, "/api/v1/tokens/"+id, nil).Want(http.StatusNoContent)
		held.reply("too late")
		wantClose(t, revoked, websocket.ClosePolicyViolation)
		wantSilence(t, admin)

		b.server.Do(http.MethodDelete, e2e.ProfilePath(b.name), nil).Want(http.StatusNoContent)
		wantClose(t, admin, websocket.ClosePolicyViolation)
		wantSilence(t, bystander)
		_ = bystander.Close()
		e2e.Eventually(t, "no socket and none of their goroutines is left", func() bool {
			return b.server.Metric("bulkhead_websockets ")+b.server.Metric(`bulkhead_goroutines{name="api.`) == 0
		})
	})
}
