package limits

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"strings"

	"bulkhead/internal/e2e"
)

func tokens(x *trial) string { return x.texts("/api/v1/tokens") }

func requestLimits() []limit {
	return append([]limit{
		// net/http reads 4 KiB more than it is told to, and a connection's buffer may hold as much again.
		{name: "api: headers", at: 64 * kib, past: 73 * kib, says: "431", try: func(x *trial, n int) (string, string) {
			return "", x.withHeader("/api/v1/console/links", "", http.Header{"Authorization": {"Bearer " + x.Token}, "X-Padding": {letters(n - 200)}})
		}},
		{name: "api: a body", at: 4 * mib, says: "413 body_too_large: the body is larger than the limit of 4 MiB", held: tokens, try: func(x *trial, n int) (string, string) {
			return fmt.Sprint("t", n), x.post("/api/v1/tokens", spaced(fmt.Sprintf(`{"name": "t%d", "role": "metrics"}`, n), n))
		}},
		{name: "api: JSON values", at: 100_000, says: "100000 JSON values", settings: echo, try: func(x *trial, n int) (string, string) {
			const others = 7
			return "", x.post(completions, fmt.Sprintf(`{"model": %q, "messages": [{"role": "user", "content": "a"}], "stop": [%s1]}`, x.profile, strings.Repeat("1,", n-others-1)))
		}},
		{name: "api: a token's name", at: 200, says: "200", held: tokens, try: func(x *trial, n int) (string, string) {
			return wide(n), x.post("/api/v1/tokens", object{"name": wide(n), "role": "metrics"})
		}},
		{name: "api: a secret's value", at: 64 * kib, says: "413 secret_too_large", held: at("secrets"), try: func(x *trial, n int) (string, string) {
			return fmt.Sprint("S", n), x.put(x.path("secrets", fmt.Sprint("S", n)), object{"value": strings.Repeat("\x01", n)})
		}},
		{name: "profiles: a secret's name", at: 128, says: "128", held: at("secrets"), try: func(x *trial, n int) (string, string) {
			return letters(n), x.put(x.path("secrets", letters(n)), object{"value": "v"})
		}},
		{name: "api: a profile's secrets", at: 1000, says: "429 too_many_secrets", held: at("secrets"), try: func(x *trial, n int) (string, string) {
			return numbered(n), x.post(x.path("secrets"), strings.Join(names(n), "=v\n")+"=v")
		}},
		{name: "api: a .env file", at: mib, says: "1 MiB", held: at("secrets"), try: func(x *trial, n int) (string, string) {
			return fmt.Sprint("S", n), x.post(x.path("secrets"), padded("#", fmt.Sprintf("\nS%d=v", n), n))
		}},
		{name: "data: a passphrase", at: 12, past: 11, says: "12 characters", try: func(x *trial, n int) (string, string) {
			return "", x.request(http.MethodGet, x.path("export"), "", http.Header{"Authorization": {"Bearer " + x.Token}, "Bulkhead-Passphrase": {strings.Repeat("é", n)}})
		}},
		{name: "webhooks: events in a minute", at: 30, says: "429", heavy: true, settings: hooked, try: func(x *trial, n int) (string, string) {
			return x.fill(n, func(name string) string { return x.event(`{"name": "` + name + `"}`) })
		}},
	}, heavy(
		limit{name: "api: shared secrets", at: 1000, says: "429 too_many_secrets", held: func(x *trial) string { return x.texts("/api/v1/secrets") }, try: func(x *trial, n int) (string, string) {
			return x.fill(n, func(name string) string { return x.put("/api/v1/secrets/"+name, object{"value": "v"}) })
		}},
		limit{name: "budgets: top-ups in a month", at: 2000, says: "2000", settings: "budget: {daily_tokens: 100}", try: func(x *trial, n int) (string, string) {
			return x.fill(n, func(string) string { return x.post(x.path("top-ups"), object{"tokens": 1}) })
		}},
		event("an event", func(n int) string { return padded(`{"a": "`, `"}`, n) }),
		event("an event of tiny values", func(n int) string { return spaced(`{"a": [`+strings.Repeat("[],", n/3-9)+"1]}", n) }),
		event("an event of many keys", func(n int) string { return spaced(`{`+strings.Repeat(`"a":1,`, n/6-9)+`"a":1}`, n) }),
		limit{name: "hermes: a batch of items", at: 48 * mib, says: "48 MiB", try: func(x *trial, n int) (string, string) {
			path := "/api/v1/imports/profiles/imported"
			x.Do(http.MethodPut, path, object{"source": "s", "document": echo}).Want(http.StatusOK)
			return "", x.post(path+"/items", spaced(`{"source": "s"}`, n))
		}},
	)...)
}

const (
	hookSecret = "a-hook-secret"
	hooked     = echo + "webhooks: {w: {signature: github, secret: HOOK, prompt: '{a.0} {__raw__}'}}"
)

func event(name string, payload func(n int) string) limit {
	return limit{name: "webhooks: " + name, at: 25 * mib, says: "25 MiB", settings: hooked, try: func(x *trial, n int) (string, string) {
		return "", x.event(payload(n))
	}}
}

func (x *trial) event(payload string) string {
	x.SetSecret(x.profile, "HOOK", hookSecret)
	mac := hmac.New(sha256.New, []byte(hookSecret))
	mac.Write([]byte(payload))
	return x.withHeader("/hooks/"+x.profile+"/custom/w", payload, http.Header{"X-Github-Event": {"issues"}, "X-Hub-Signature-256": {"sha256=" + hex.EncodeToString(mac.Sum(nil))}})
}

func (x *trial) withHeader(path, body string, header http.Header) string {
	return x.request(http.MethodPost, path, body, header)
}

func (x *trial) request(method, path, body string, header http.Header) string {
	request, err := http.NewRequestWithContext(x.Context(), method, x.URL+path, strings.NewReader(body))
	x.must(err)
	request.Header = header
	if len(body) > mib { // or a refusal that comes before the body has been sent may be lost with the connection
		header.Set("Expect", "100-continue")
	}
	transport := &http.Transport{ExpectContinueTimeout: e2e.Patience}
	defer transport.CloseIdleConnections()
	response, err := transport.RoundTrip(request)
	x.must(err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	x.must(err)
	return x.refusalOf(e2e.Response{Status: response.StatusCode, Body: string(answer)})
}
