package discord

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"bulkhead/internal/channel"
	"bulkhead/internal/ids"
)

const (
	userAgent     = "DiscordBot (bulkhead, 1)"
	callTimeout   = 20 * time.Second
	slowestUpload = 100 << 10 // bytes a second
	maxAnswer     = 8 << 20
	maxReason     = 300
)

// The error codes that are acted on or explained.
const (
	codeNoAccess     = 50001
	codeCannotDM     = 50007
	codeNoPermission = 50013
	codeInvalidBody  = 50035
	codeCannotReply  = 160002
)

// callError is a failed call. It wraps nothing, because the HTTP client's errors quote URLs, which may hold a token.
type callError struct {
	text    string
	verdict channel.Verdict
	status  int // of the answer; 0 if there was none
	code    int // Discord's own
	wait    time.Duration
}

func (e *callError) Error() string { return e.text }

// failureOf returns the details of err. Any other error, and nil, has no status and may be retried.
func failureOf(err error) *callError {
	if failure, ok := errors.AsType[*callError](err); ok {
		return failure
	}
	return &callError{text: fmt.Sprint(err)}
}

func sendError(err error) error {
	if err == nil {
		return nil
	}
	failure := failureOf(err)
	return &channel.SendError{Verdict: failure.verdict, Wait: failure.wait, Reason: failure.text}
}

// call makes one attempt and decodes the answer into result, unless that is nil.
func (b *bot) call(ctx context.Context, r request, result any) error {
	token := r.token
	if token == "" {
		var err error
		if token, err = b.ownToken(ctx); err != nil {
			return err
		}
		// Discord bans an address that keeps sending a bad token.
		if rejected := b.rejected.Load(); rejected != nil && *rejected == ids.Digest(token) {
			return b.badToken("Discord has refused the token (401)")
		}
	}
	if err := b.limits.admit(ctx, r); err != nil {
		return err
	}
	failure := b.exchange(ctx, token, r, result)
	if failure == nil {
		return nil
	}
	failure.text = "Discord " + r.name() + ": " + channel.Scrub(failure.text, token)
	if failure.status == http.StatusUnauthorized && r.token == "" {
		b.rejected.Store(new(ids.Digest(token)))
		return b.badToken(failure.text)
	}
	return failure
}

func (b *bot) exchange(ctx context.Context, token string, r request, result any) *callError {
	body, contentType, err := r.encode()
	if err != nil {
		return &callError{verdict: channel.Refused, text: err.Error()}
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout+time.Duration(len(body)/slowestUpload)*time.Second)
	defer cancel()
	out, err := http.NewRequestWithContext(ctx, r.method, strings.TrimRight(b.settings.APIURL, "/")+r.path(), bytes.NewReader(body))
	if err != nil {
		return &callError{text: "channels.discord.api_url is not a URL"}
	}
	out.Header.Set("User-Agent", userAgent)
	if r.token == "" {
		out.Header.Set("Authorization", "Bot "+token)
	}
	if contentType != "" {
		out.Header.Set("Content-Type", contentType)
	}
	response, silence := channel.Do(b.link.HTTP, out)
	if silence != nil {
		return &callError{text: silence.Reason, verdict: silence.Verdict}
	}
	defer func() { _ = response.Body.Close() }()
	if response.Request.Method != r.method {
		return &callError{text: "a redirect dropped the request's body: set channels.discord.api_url to the final address"}
	}
	b.limits.learn(r, response.Header)
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if response.StatusCode >= http.StatusMultipleChoices {
		return b.refusal(r, response, answer)
	}
	if result != nil && (err != nil || json.Unmarshal(answer, result) != nil) {
		return &callError{verdict: channel.Unknown, text: "the answer was cut short or is not Discord's; if this lasts, check channels.discord.api_url"}
	}
	return nil
}

func (b *bot) refusal(r request, response *http.Response, answer []byte) *callError {
	var said struct {
		Message    string  `json:"message"`
		Code       int     `json:"code"`
		RetryAfter float64 `json:"retry_after"`
		Global     bool    `json:"global"`
	}
	fromAPI := json.Unmarshal(answer, &said) == nil && (said.Message != "" || said.Code != 0)
	status := response.StatusCode
	failure := &callError{status: status, code: said.Code, text: fmt.Sprintf("%d %s%s", status, said.Message, advice(said.Code))}
	if !fromAPI {
		failure.text = fmt.Sprintf("HTTP %d without an answer of Discord's; if this lasts, check channels.discord.api_url", status)
	}
	switch {
	case status == http.StatusTooManyRequests:
		failure.wait = cmp.Or(seconds(said.RetryAfter), headerSeconds(response.Header, "Retry-After"), time.Second)
		b.limits.hold(r, failure.wait, said.Global || response.Header.Get("X-RateLimit-Global") == "true")
	case status == http.StatusRequestEntityTooLarge, fromAPI && status < http.StatusInternalServerError:
		failure.verdict = channel.Refused
	}
	return failure
}

func advice(code int) string {
	switch code {
	case codeNoAccess, codeNoPermission:
		return "; the bot needs View Channels, Send Messages, Send Messages in Threads and Attach Files there"
	case codeCannotDM:
		return "; the user must share a server with the bot and allow direct messages from it"
	default:
		return ""
	}
}
