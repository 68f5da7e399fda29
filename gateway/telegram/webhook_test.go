package telegram

import (
	"encoding/json"
	"errors"
	"net/http"
	"testing"
	"time"

	"bulkhead/internal/channel"
	fake "bulkhead/internal/fake/telegram"
	"bulkhead/profiles"
)

const hookURL = "https://bulkhead.example/hooks/acme/telegram"

func (r *rig) useWebhook(url string) { r.bot = r.open(profiles.Telegram{Mode: "webhook"}, url) }

func (r *rig) encode(m fake.Message) []byte {
	r.t.Helper()
	body, err := json.Marshal(r.remote.Compose(m).Body)
	if err != nil {
		r.t.Fatal(err)
	}
	return body
}

func (r *rig) wantHook(secret string, body []byte, want error) {
	r.t.Helper()
	if _, err := r.bot.Hook(r.t.Context(), http.Header{proofHeader: {secret}}, body, r); !errors.Is(err, want) {
		r.t.Fatalf("with secret %q: got %v, want %v", secret, err, want)
	}
}

func TestWebhookIsRegisteredThroughAnOutageAndAfterRotation(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.useWebhook(hookURL)
		r.remote.Queue(fake.Private(person, "waiting"))
		r.remote.FailNext("setWebhook", fake.BadGateway(), fake.TooManyRequests(9),
			fake.Refusal(400, "Bad Request: bad webhook: Failed to resolve host: Name or service not known"))
		r.receive()
		if got := r.remote.AwaitWebhook(); got != (fake.Webhook{URL: hookURL, Secret: "proof"}) || r.remote.Pending() != 1 {
			t.Fatalf("registered %+v, %d pending", got, r.remote.Pending())
		}
		r.wantHook("guess", nil, channel.ErrForged)
		time.Sleep(time.Minute)
		r.wantHealth("down up")
		if calls := r.remote.Calls("setWebhook"); len(calls) != 4 || calls[3].Params["allowed_updates"] != `["message","edited_message","callback_query"]` {
			t.Fatalf("calls: %v", calls)
		}
		r.setSecret("HOOK", "rotated")
		r.wantHook("proof", nil, channel.ErrForged)
		r.remote.Await("the new secret", func() bool { return r.remote.Webhook().Secret == "rotated" })
	})
}

func TestWebhookWithoutAPublicURLIsNotRegistered(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.useWebhook("")
		r.receive()
		time.Sleep(time.Hour)
		r.wantHealth("up")
		if calls := r.remote.Calls(""); len(calls) != 1 || calls[0].Method != "getMe" {
			t.Errorf("calls: %v", calls)
		}
	})
}

func TestWebhookMistakesSayWhatToFix(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.useWebhook("http://bulkhead.example/")
		wantError(t, <-r.receive(), "--public-url")
		r.setSecret("HOOK", "hidden+base64==")
		wantError(t, <-r.receive(), "the secret HOOK must be")
	})
}

func TestHook(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		private, mention := r.encode(fake.Private(person, "hi")), r.encode(fake.Group(group, person, r.remote.Mention()+" hello"))
		r.wantHook("proof", private, channel.ErrNoWebhook)

		r.useWebhook("")
		r.failAll("getMe", fake.BadGateway())
		for _, wrong := range []string{"", "proo", "proofs", "PROOF"} {
			r.wantHook(wrong, private, channel.ErrForged)
		}
		r.wantHook("proof", []byte("{not json"), nil)
		r.wantHook("proof", private, nil)
		wantError(t, r.bot.takeCall(t.Context(), http.Header{proofHeader: {"proof"}}, mention, r), "getMe")
		r.remote.Intercept(nil)
		r.wantHook("proof", mention, nil)
		r.wantTexts("hi", "hello")

		r.storeErr = errors.New("disk full")
		r.wantHook("proof", private, r.storeErr)
		r.setSecret("HOOK", "")
		r.wantHook("", private, channel.ErrForged)
	})
}
