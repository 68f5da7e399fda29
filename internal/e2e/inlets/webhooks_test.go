package inlets

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
)

const hookSecret = "a secret of the hook"

func sign(key, text string) []byte {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func gitHub(event, delivery, body string) map[string]string {
	return map[string]string{"X-GitHub-Event": event, "X-GitHub-Delivery": delivery, "X-Hub-Signature-256": fmt.Sprintf("sha256=%x", sign(hookSecret, body))}
}

func standard(id string, at time.Time, body string) map[string]string {
	stamp := strconv.FormatInt(at.Unix(), 10)
	return map[string]string{"Webhook-Id": id, "Webhook-Timestamp": stamp, "Webhook-Signature": "v1," + base64.StdEncoding.EncodeToString(sign(hookSecret, id+"."+stamp+"."+body))}
}

func (w *world) route(respond func(model.Request) model.Answer, settings, more string) {
	w.t.Helper()
	w.profile(respond, "webhooks: {in: {secret: HOOK, "+settings+"}}\n"+more)
	w.SetSecret(w.name, "HOOK", hookSecret)
}

func (w *world) path() string { return "/hooks/" + w.name + "/custom/in" }

func (w *world) push(delivery, body string, status int, texts ...string) answer {
	w.t.Helper()
	return w.post(w.path(), gitHub("push", delivery, body), body, status, texts...)
}

func TestWebhooks(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		cases(t, s.Start(), map[string]func(*world){
			"an event is answered in a chat":          eventIsDelivered,
			"a forged call runs nothing":              forgedRunsNothing,
			"other senders sign in their own ways":    otherSenders,
			"unwanted events are ignored":             unwantedAreIgnored,
			"repeats run once":                        repeatsRunOnce,
			"only new events use up the rate":         rateCountsNewEvents,
			"a raised role has tools but no approver": raisedRole,
			"mistakes in a route are refused":         mistakesAreRefused,
			"a missing secret shows in the status":    missingSecret,
			"a large event is cut":                    largeEvent,
		})
	})
}

func eventIsDelivered(w *world) {
	platform := telegram.Start(w.t)
	const token = "7001:AAtest-token-of-the-webhook-bot-000000"
	bot := platform.AddBot(token)
	w.route(func(model.Request) model.Answer { return model.Answer{Text: "Looks fine."} }, `signature: github, deliver: "telegram:1001", prompt: "Review {issue.title}."`,
		fmt.Sprintf("channels: {telegram: {api_url: %q, pace: false, owners: [1001]}}", platform.URL))
	w.SetSecret(w.name, "TELEGRAM_BOT_TOKEN", token)
	bot.Queue(telegram.Private(1001, "/help")) // a bot cannot write first
	bot.AwaitSent(1)
	w.push("d1", "payload="+url.QueryEscape(`{"issue": {"title": "Crash & burn"}}`), http.StatusAccepted, `"accepted"`)
	want(w, "chat", bot.AwaitText("Looks fine.").Chat, 1001)
	asked := w.fake.Requests()[0]
	w.wantIn(asked.LastUser(), "untrusted data", "Review <untrusted-", ">Crash & burn</untrusted-")
	want(w, "a guest's tools", len(asked.Tools), 0)
}

func forgedRunsNothing(w *world) {
	w.route(e2e.Obey, "signature: github", "")
	w.post(w.path(), nil, "{}", http.StatusUnauthorized, "bad_signature")
	w.post(w.path(), gitHub("push", "d", `{"a":1}`), `{"a":2}`, http.StatusUnauthorized)
	w.post(w.path(), map[string]string{"X-Gitlab-Token": hookSecret}, "{}", http.StatusUnauthorized)
	noRoute := w.post(w.path()+"x", gitHub("push", "d", "{}"), "{}", http.StatusNotFound)
	want(w, "no profile and no route", w.post("/hooks/nobody/custom/in", gitHub("push", "d", "{}"), "{}", http.StatusNotFound).body, noRoute.body)
	w.push("d", "not JSON", http.StatusBadRequest, "invalid_payload")
	w.SetSecret(w.name, "HOOK", "a rotated secret")
	w.push("d", "{}", http.StatusUnauthorized)
	w.wantTurns(0)
	want(w, "sessions", w.sessions(), 0)
}

func otherSenders(w *world) {
	w.profile(e2e.Obey, "webhooks: {in: {signature: standard, secret: KEY}, lab: {signature: gitlab, secret: TOKEN}, signed: {signature: gitlab, secret: KEY}}")
	key := "whsec_" + base64.StdEncoding.EncodeToString([]byte(hookSecret))
	w.SetSecret(w.name, "KEY", key)
	w.SetSecret(w.name, "TOKEN", "a token of GitLab's")
	body, base := `{"object_kind": "push"}`, strings.TrimSuffix(w.path(), "in")
	w.post(w.path(), standard("m1", time.Now().Add(-6*time.Minute), body), body, http.StatusUnauthorized)
	w.post(w.path(), standard("m1", time.Now(), body), body, http.StatusAccepted)
	w.post(w.path(), standard("m1", time.Now().Add(time.Second), body), body, http.StatusOK, "duplicate")
	w.post(w.path(), standard("m2", time.Now(), body), body, http.StatusAccepted)
	w.post(base+"signed", standard("m1", time.Now(), body), body, http.StatusAccepted)
	w.post(base+"signed", map[string]string{"X-Gitlab-Token": key}, body, http.StatusUnauthorized)
	w.post(base+"lab", map[string]string{"X-Gitlab-Token": "a token of GitLab's"}, body, http.StatusAccepted)
	w.post(base+"lab", map[string]string{"X-Gitlab-Token": "a guess"}, body, http.StatusUnauthorized)
	w.wantTurns(4)
}

func unwantedAreIgnored(w *world) {
	w.route(e2e.Obey, "signature: github, events: [issues.opened, ping]", "")
	for event, body := range map[string]string{"ping": "{}", "": "{}", "novel": "{}", "issues": `{"action": "closed"}`} {
		w.post(w.path(), gitHub(event, "d", body), body, http.StatusOK, "ignored")
	}
	body := `{"action": "opened"}`
	w.post(w.path(), gitHub("issues", "d", body), body, http.StatusAccepted)
	w.wantTurns(1)
}

func repeatsRunOnce(w *world) {
	w.route(e2e.Obey, "signature: github", "limits: {sessions: 1}")
	var racing sync.WaitGroup
	for i := range 6 {
		racing.Go(func() { w.open(w.path(), gitHub("push", strconv.Itoa(i), "{}"), "{}") })
	}
	racing.Wait()
	w.wantTurns(1)
	w.push("d", `{"n": 1}`, http.StatusAccepted)
	w.push("d", `{"n": 2}`, http.StatusOK, "duplicate")
	w.push("e", `{"n": 1}`, http.StatusOK, "duplicate")
	w.wantTurns(2)
	want(w, "history of the second", len(w.fake.Requests()[1].Messages), 1)
	for _, session := range e2e.Items[struct{ ID string }](w.Do(http.MethodGet, e2e.ProfilePath(w.name, "sessions"), nil)) {
		w.Do(http.MethodDelete, e2e.ProfilePath(w.name, "transcripts", session.ID), nil).Want(http.StatusNoContent)
	}
	w.push("d", `{"n": 1}`, http.StatusOK, "duplicate")
	want(w, "a session of its own", w.Ask(w.name, "s", "hi"), "echo: hi")
}

func rateCountsNewEvents(w *world) {
	w.route(e2e.Obey, "signature: github, per_minute: 2", "")
	w.push("a", `{"n": 1}`, http.StatusAccepted)
	for range 3 {
		w.push("a", `{"n": 1}`, http.StatusOK, "duplicate")
		w.post(w.path(), nil, "{}", http.StatusUnauthorized)
	}
	w.push("b", `{"n": 2}`, http.StatusAccepted)
	if wait, _ := strconv.Atoi(w.push("c", `{"n": 3}`, http.StatusTooManyRequests, "rate_limited").header.Get("Retry-After")); wait < 2 || wait > 61 {
		w.t.Fatalf("Retry-After is %d", wait)
	}
	w.push("b", `{"n": 2}`, http.StatusOK, "duplicate")
	w.wantTurns(2)
	w.route(e2e.Obey, "signature: github, per_minute: 3", "")
	w.push("c", `{"n": 3}`, http.StatusAccepted)
	w.wantTurns(1)
}

func raisedRole(w *world) {
	w.route(e2e.Obey, `signature: github, role: owner, prompt: "{order}"`, "sandbox: none")
	w.push("d", fmt.Sprintf(`{"order": %q}`, e2e.Order(e2e.Call("terminal", e2e.Args{"command": "rm -rf scratch"}))), http.StatusAccepted)
	w.wantTurns(2)
	w.wantIn(w.fake.Requests()[1].LastMessage().Text, "unattended")
}

func mistakesAreRefused(w *world) {
	for settings, cause := range map[string]string{
		"signature: github":                                   "webhooks.in.secret: is required",
		"secret: S":                                           "webhooks.in.signature: is required",
		"signature: github, secret: S, role: x":               "webhooks.in.role",
		`signature: github, secret: S, prompt: "{{a.b}}"`:     "begins no field",
		`signature: github, secret: S, deliver: "telegram:1"`: "add channels.telegram",
		`signature: github, secret: S, deliver: "mail:me"`:    "want PLATFORM:CHAT",
	} {
		w.Do(http.MethodPut, e2e.ProfilePath(w.name), "model: {provider: echo}\nwebhooks: {in: {"+settings+"}}").WantProblem(http.StatusUnprocessableEntity, "invalid_document", cause)
	}
}

func missingSecret(w *world) {
	w.profile(e2e.Obey, "webhooks: {in: {signature: github, secret: HOOK}}")
	w.push("d", "{}", http.StatusServiceUnavailable, "webhook_not_ready")
	want(w, "missing", slices.Contains(w.Status(w.name).Missing, "HOOK"), true)
	w.SetSecret(w.name, "HOOK", hookSecret)
	w.push("d", "{}", http.StatusAccepted)
}

func largeEvent(w *world) {
	w.route(e2e.Obey, `signature: github, prompt: "{filler} {last}"`, "")
	w.push("d", `{"filler": "`+strings.Repeat("x", 2<<20)+`", "last": "the end"}`, http.StatusAccepted)
	w.wantTurns(1)
	prompt := w.fake.Requests()[0].LastUser()
	w.wantIn(prompt, "bytes are left out", "the end")
	want(w, "the prompt is small", len(prompt) < 10<<10, true)
}
