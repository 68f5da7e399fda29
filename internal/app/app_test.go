package app_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/gorilla/websocket"
	"go.uber.org/goleak"

	"bulkhead/internal/app"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
)

func TestStoppedAppLeavesNoGoroutineAndFreesItsFolder(t *testing.T) {
	const token = "admin-token-of-this-test"
	models := model.Start(t, func(r model.Request) model.Answer { return model.Answer{Text: "re: " + r.LastUser()} })
	platform := telegram.Start(t)
	bot := platform.AddBot("100:key-of-the-bot")
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())

	config := app.Config{
		DataDir: t.TempDir(), Listen: "127.0.0.1:0", LogOutput: t.Output(),
		LeaseTTL: app.DefaultLeaseTTL, DrainTimeout: app.DefaultDrainTimeout, MaxTurns: app.DefaultMaxTurns,
		Getenv: func(name string) string { return map[string]string{"BULKHEAD_ADMIN_TOKEN": token}[name] },
	}
	var server *app.App
	start := func() {
		t.Helper()
		var err error
		if server, err = app.Start(t.Context(), config); err != nil {
			t.Fatal(err)
		}
	}
	stop := func() {
		t.Helper()
		if err := server.Stop(); err != nil {
			t.Error(err)
		}
	}
	// Its idle connections are left for the server to close.
	client, header := &http.Client{Transport: &http.Transport{}}, http.Header{"Authorization": {"Bearer " + token}}
	call := func(method, path, body, want string) {
		t.Helper()
		request, err := http.NewRequest(method, server.URL()+"/api/v1/profiles/acme"+path, strings.NewReader(body))
		if err != nil {
			t.Fatal(err)
		}
		request.Header = header
		response, err := client.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if got, _ := io.ReadAll(response.Body); response.StatusCode >= 300 || !strings.Contains(string(got), want) {
			t.Fatalf("%s %s: got %d %s, want %q in it", method, path, response.StatusCode, got, want)
		}
	}

	start()
	defer stop()
	call(http.MethodPut, "", "model: {provider: openai-compatible, name: m, base_url: '"+models.URL+"'}\n"+
		"channels: {telegram: {api_url: '"+platform.URL+"', pace: false, owners: [1]}}", `"ready"`)
	call(http.MethodPut, "/secrets/TELEGRAM_BOT_TOKEN", `{"value": "100:key-of-the-bot"}`, "")
	call(http.MethodPost, "/sessions/s/messages?wait=true", `{"text": "by HTTP"}`, "re: by HTTP")
	bot.Queue(telegram.Private(1, "by Telegram"))
	bot.AwaitText("re: by Telegram")
	socket, _, err := new(websocket.Dialer).Dial("ws"+strings.TrimPrefix(server.URL(), "http")+"/api/v1/profiles/acme/ws", header)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.Close() }) // after the check for leaks
	stop()

	start()
	call(http.MethodGet, "/sessions/s/messages", "", "re: by HTTP")
}
