package telegram

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"slices"
)

// Webhook is a bot's registration. The zero value means none.
type Webhook struct{ URL, Secret string }

var secretAlphabet = regexp.MustCompile(`^[\w-]{0,256}$`)

// Webhook returns the current registration.
func (b *Bot) Webhook() Webhook {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.webhook
}

// SetWebhook registers a webhook as another program would.
func (b *Bot) SetWebhook(hook Webhook) { b.change(func() { b.register(hook) }) }

func (b *Bot) register(hook Webhook) {
	b.webhook = hook
	if b.poll != nil {
		b.poll.ended = Refusal(http.StatusConflict, "Conflict: terminated by setWebhook request")
		b.poll = nil
	}
}

// setWebhook takes any address on loopback, like a Bot API server in local mode, and is strict about the others.
func (b *Bot) setWebhook(call Call) *Fault {
	hook := Webhook{call.Params["url"], call.Params["secret_token"]}
	u, err := url.Parse(hook.URL)
	switch {
	case hook.URL == "":
		b.deleteWebhook(call)
		return nil
	case err != nil || u.Host == "":
		return badRequest("invalid webhook URL specified")
	case !secretAlphabet.MatchString(hook.Secret):
		return badRequest("secret token contains unallowed characters")
	case isLoopback(u):
	case u.Scheme != "https":
		return badRequest("bad webhook: An HTTPS URL must be provided for webhook")
	case !slices.Contains([]string{"", "443", "80", "88", "8443"}, u.Port()):
		return badRequest("bad webhook: Webhook can be set up only on ports 80, 88, 443 or 8443")
	}
	b.deleteWebhook(call)
	b.setAllowed(call)
	b.register(hook)
	return nil
}

func (b *Bot) deleteWebhook(call Call) {
	b.webhook = Webhook{}
	if call.Params["drop_pending_updates"] == "true" {
		b.pending = nil
	}
}

func isLoopback(u *url.URL) bool {
	return slices.Contains([]string{"127.0.0.1", "::1", "localhost"}, u.Hostname())
}

// Post delivers an update once to a webhook on loopback, registered or not, and returns the HTTP status.
func (b *Bot) Post(to Webhook, u Update) int {
	t := b.server.t
	t.Helper()
	body, err := json.Marshal(u.Body)
	if err != nil {
		t.Fatalf("encode the update: %v", err)
	}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, to.URL, bytes.NewReader(body))
	if err != nil || !isLoopback(request.URL) {
		t.Fatalf("%q is not a URL on loopback", to.URL)
	}
	request.Header.Set("Content-Type", "application/json")
	if to.Secret != "" {
		request.Header.Set("X-Telegram-Bot-Api-Secret-Token", to.Secret)
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		t.Fatalf("call the webhook: %v", err)
	}
	_ = response.Body.Close()
	return response.StatusCode
}
