package telegram

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// ask returns the ids of the updates in an answer, or its status and description.
func ask(t *testing.T, s *Server, token, methodAndQuery string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.URL+"/bot"+token+"/"+methodAndQuery, nil)
	if err != nil {
		return err.Error()
	}
	response, err := s.Client.Do(request)
	if err != nil {
		return "no answer"
	}
	defer func() { _ = response.Body.Close() }()
	var answer struct {
		OK          bool   `json:"ok"`
		Description string `json:"description"`
		Result      any    `json:"result"`
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || !answer.OK {
		return fmt.Sprint(response.StatusCode, " ", answer.Description)
	}
	got := "ok"
	updates, _ := answer.Result.([]any)
	for _, u := range updates {
		fields, _ := u.(Object)
		got += fmt.Sprint(" ", fields["update_id"])
	}
	return got
}

func expect(t *testing.T, s *Server, methodAndQuery, want string) {
	t.Helper()
	if got := ask(t, s, "1:a", methodAndQuery); !strings.HasPrefix(got, want) || strings.HasPrefix(want, "ok") && got != want {
		t.Errorf("%s: got %q, want %q", methodAndQuery, got, want)
	}
}

func TestOffsetsConfirm(t *testing.T) {
	s := Start(t)
	bot := s.AddBot("1:a")
	first := bot.Queue(Private(5, "a"))
	for range 3 {
		bot.Queue(Private(5, "b"))
	}
	expect(t, s, "getUpdates?limit=2", "ok 1 2")
	expect(t, s, "getUpdates", "ok 1 2 3 4")
	expect(t, s, "getUpdates?offset=2", "ok 2 3 4")
	expect(t, s, "getUpdates?offset=-1", "ok 4")
	bot.OfferAgain(first)
	expect(t, s, "getUpdates?offset=5", "ok 1")
	expect(t, s, "getUpdates?offset=2&allowed_updates="+url.QueryEscape(`["poll"]`), "ok")
	expect(t, s, "getUpdates", "ok")
	bot.Queue(Private(5, "opted out"))
	expect(t, s, "getUpdates", "ok")
}

func TestWaitingPollIsEnded(t *testing.T) {
	for want, end := range map[string]func(*Server){
		"409 Conflict: terminated by other":      func(s *Server) { expect(t, s, "getUpdates", "ok") },
		"409 Conflict: terminated by setWebhook": func(s *Server) { expect(t, s, "setWebhook?url=https://bot.example/x", "ok") },
		"401":                                    func(s *Server) { s.Revoke("1:a") },
	} {
		s := Start(t)
		bot := s.AddBot("1:a")
		older := make(chan string)
		go func() { older <- ask(t, s, "1:a", "getUpdates?timeout=50") }()
		bot.AwaitPolling(true)
		end(s)
		if got := <-older; !strings.HasPrefix(got, want) || (bot.Conflicts() == 1) != strings.HasSuffix(want, "other") {
			t.Errorf("got %q and %d conflicts, want %q", got, bot.Conflicts(), want)
		}
	}
}

func TestRefusals(t *testing.T) {
	s := Start(t)
	expect(t, s, "getMe", "401 Unauthorized")
	bot := s.AddBot("1:a")
	bot.Queue(Topic(-7, 36, 5, "hi"))
	for _, step := range [][2]string{
		{"sendMessage?text=x&chat_id=9", "400 Bad Request: chat not found"},
		{"sendMessage?text=x&chat_id=-7&message_thread_id=1", "400 Bad Request: message thread not found"},
		{"sendMessage?text=x&chat_id=-7&reply_parameters=" + url.QueryEscape(`{"message_id":3}`), "400 Bad Request: message to be replied"},
		{"sendMessage?text=x&chat_id=-7&message_thread_id=36", "ok"},
		{"setWebhook?url=http://bot.example/", "400 Bad Request: bad webhook"},
		{"setWebhook?url=https://bot.example:81/", "400 Bad Request: bad webhook"},
		{"setWebhook?url=https://bot.example/&secret_token=a/b", "400 Bad Request: secret token"},
		{"setWebhook?url=https://bot.example/", "ok"},
		{"getUpdates", "409 Conflict: can't use getUpdates"},
		{"deleteWebhook?drop_pending_updates=true", "ok"},
		{"getUpdates", "ok"},
	} {
		expect(t, s, step[0], step[1])
	}
	if sent := bot.Sent(); len(sent) != 1 || sent[0].Thread != 36 {
		t.Errorf("sent %+v", sent)
	}
}

func TestPost(t *testing.T) {
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Header.Get("X-Telegram-Bot-Api-Secret-Token") == "s" && strings.Contains(string(body), `"length":10,"offset":3,"type":"mention"`) {
			w.WriteHeader(http.StatusAccepted)
		}
	}))
	defer hook.Close()
	bot := Start(t).AddBot("1:a")
	if status := bot.Post(Webhook{hook.URL, "s"}, bot.Compose(Group(-7, 5, "😀 "+bot.Mention()))); status != http.StatusAccepted {
		t.Errorf("status %d", status)
	}
}

func TestParse(t *testing.T) {
	for raw, want := range map[string]string{
		`<B>a</b> &lt;&#65;&#x42;&nbsp;& >`:   "a <AB&nbsp;& >",
		`<a href="http://x.example/>">a</a>`:  "a",
		"a<br>":                               `can't parse entities: Unsupported start tag "br" at byte offset 1`,
		"<pre>1 < 2</pre>":                    `can't parse entities: Unsupported start tag "" at byte offset 7`,
		"a<b":                                 "can't parse entities: Unclosed start tag at byte offset 1",
		"a</b>":                               "can't parse entities: Unexpected end tag at byte offset 1",
		"<b>a</strong>":                       `can't parse entities: Unmatched end tag at byte offset 4, expected "</b>", found "</strong>"`,
		"<b>a":                                `can't parse entities: Can't find end tag corresponding to start tag "b"`,
		"<span>a</span>":                      `can't parse entities: Tag "span" must have class "tg-spoiler" at byte offset 0`,
		"<b> </b>":                            "text must be non-empty",
		strings.Repeat("&amp;", 4096):         strings.Repeat("&", 4096),
		strings.Repeat("😀", 2049):             "message is too long",
		strings.Repeat("<b></b>", 4700) + "a": "text is too long",
	} {
		got, _, err := Parse(raw, "HTML")
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%.40s: got %.100q, want %.100q", raw, got, want)
		}
	}
}

func TestSpecCatchesWrongNames(t *testing.T) {
	s := loadSpec(t)
	if s.Methods == nil {
		t.Skip("BULKHEAD_TEST_SPECS is not set")
	}
	for want, call := range map[string]Call{
		"no method":          {Method: "sendText"},
		"needs text":         {Method: "sendMessage", Params: map[string]string{"chat_id": "1"}},
		"no parameter wait":  {Method: "getUpdates", Params: map[string]string{"wait": "1"}},
		"no parameter allow": {Method: "sendMessage", Params: map[string]string{"chat_id": "1", "text": "a", "reply_parameters": `{"message_id":1,"allow":true}`}},
	} {
		if err := s.check(call); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
