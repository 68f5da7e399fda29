package telegram

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"bulkhead/internal/channel"
)

const (
	callTimeout = 20 * time.Second
	maxAnswer   = 8 << 20
)

// callError is a failed call. It wraps nothing, because the HTTP client's errors quote the URL and so the token.
type callError struct {
	text      string
	status    int  // of the answer; 0 if there was none
	fromAPI   bool // the answer was the Bot API's own, not a proxy's page
	unknown   bool // the call may have taken effect
	badToken  bool
	oversized bool
	wait      time.Duration // asked for by a 429
	migrateTo int64
}

func (e *callError) Error() string { return e.text }

// says reports whether the Bot API answered with this status and one of these lower-case phrases.
func (e *callError) says(status int, phrases ...string) bool {
	if e.status != status {
		return false
	}
	text := strings.ToLower(e.text)
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			return true
		}
	}
	return false
}

// failureOf returns the details of err. An error from before the call has only a text.
func failureOf(err error) *callError {
	if failure, ok := errors.AsType[*callError](err); ok {
		return failure
	}
	return &callError{text: err.Error()}
}

// request is an encoded call.
type request struct {
	method, contentType string
	timeout             time.Duration
	body                []byte
}

func jsonRequest(method string, timeout time.Duration, params any) (request, error) {
	body, err := json.Marshal(params)
	return request{method: method, contentType: "application/json", timeout: timeout, body: body}, err
}

// call runs one Bot API method with the current token and decodes its result, unless that is nil.
func (b *bot) call(ctx context.Context, method string, timeout time.Duration, params, result any) error {
	r, err := jsonRequest(method, timeout, params)
	if err != nil {
		return fmt.Errorf("encode %s: %w", method, err)
	}
	return b.do(ctx, r, result)
}

func (b *bot) do(ctx context.Context, r request, result any) error {
	token, err := b.ownToken(ctx)
	if err != nil {
		return err
	}
	failure := b.post(ctx, token, r, result)
	if failure != nil && failure.badToken {
		// The token may have been rotated while the call, perhaps a long poll, was under way.
		if fresh, err := b.ownToken(ctx); err == nil && fresh != token {
			token = fresh
			failure = b.post(ctx, token, r, result)
		}
	}
	if failure == nil {
		return nil
	}
	failure.text = "Telegram " + r.method + ": " + channel.Scrub(failure.text, token)
	if failure.badToken {
		failure.text += fmt.Sprintf("; set the secret %s to the bot's current token from @BotFather", b.settings.TokenSecret)
		if failure.status == http.StatusNotFound {
			failure.text += ", and check channels.telegram.api_url"
		}
	}
	return failure
}

// ownToken refuses another bot's token, under which this bot's messages must never go out.
func (b *bot) ownToken(ctx context.Context) (string, error) {
	token, id, err := b.readToken(ctx)
	if err == nil && id != b.id {
		return "", &callError{badToken: true, text: fmt.Sprintf(
			"the secret %s now holds a token of bot %s, not of bot %s", b.settings.TokenSecret, id, b.id)}
	}
	return token, err
}

func (b *bot) post(ctx context.Context, token string, r request, result any) *callError {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	address := strings.TrimRight(b.settings.APIURL, "/") + "/bot" + token + "/" + r.method
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(r.body))
	if err != nil {
		return &callError{text: "channels.telegram.api_url is not a URL"}
	}
	request.Header.Set("Content-Type", r.contentType)
	response, silence := channel.Do(b.link.HTTP, request)
	if silence != nil {
		return &callError{text: silence.Reason, unknown: silence.Verdict == channel.Unknown}
	}
	defer func() { _ = response.Body.Close() }()
	return readAnswer(response, result)
}

func readAnswer(response *http.Response, result any) *callError {
	if response.Request.Method != http.MethodPost {
		return &callError{text: "a redirect dropped the request's body: set channels.telegram.api_url to the final address"}
	}
	answer := struct {
		OK          bool   `json:"ok"`
		Result      any    `json:"result"`
		Code        int    `json:"error_code"`
		Description string `json:"description"`
		Parameters  struct {
			RetryAfter float64 `json:"retry_after"`
			MigrateTo  int64   `json:"migrate_to_chat_id"`
		} `json:"parameters"`
	}{Result: result}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer+1))
	failure := &callError{status: response.StatusCode, unknown: response.StatusCode < http.StatusMultipleChoices}
	switch {
	case err != nil:
		failure.text = "the answer was cut short: " + err.Error()
	case len(body) > maxAnswer:
		failure.text, failure.oversized = fmt.Sprintf("the answer is over %d MiB", maxAnswer>>20), true
	case json.Unmarshal(body, &answer) != nil || !answer.OK && answer.Code == 0 && answer.Description == "":
		failure.text = fmt.Sprintf("HTTP %d without a Bot API answer; if this lasts, check channels.telegram.api_url", failure.status)
	case answer.OK:
		return nil
	default:
		if answer.Code != 0 {
			failure.status = answer.Code
		}
		failure.text = fmt.Sprintf("%d %s", failure.status, answer.Description)
		failure.fromAPI, failure.unknown, failure.migrateTo = true, false, answer.Parameters.MigrateTo
	}
	// A proxy's 404 passes when its backend returns; the Bot API's is about the token, unless it names the method.
	failure.badToken = failure.status == http.StatusUnauthorized ||
		failure.status == http.StatusNotFound && failure.fromAPI && !failure.says(http.StatusNotFound, "method not found")
	if failure.status == http.StatusTooManyRequests {
		failure.wait = retryAfter(answer.Parameters.RetryAfter, response.Header)
	}
	return failure
}

func retryAfter(seconds float64, header http.Header) time.Duration {
	if seconds <= 0 {
		whole, _ := strconv.Atoi(header.Get("Retry-After"))
		seconds = float64(whole)
	}
	const noOverflow = 1 << 30
	return time.Duration(min(max(seconds, 1), noOverflow) * float64(time.Second))
}
