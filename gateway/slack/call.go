package slack

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"bulkhead/internal/channel"
)

const (
	callTimeout = 20 * time.Second
	maxAnswer   = 4 << 20
	formType    = "application/x-www-form-urlencoded"
)

// callError is a failed call. It wraps nothing, since the HTTP client's errors quote addresses that grant access.
type callError struct {
	text    string
	code    string // Slack's name for the error
	verdict channel.Verdict
	wait    time.Duration
}

func (e *callError) Error() string { return e.text }

// failureOf returns the details of err. An error from before the call can be retried.
func failureOf(err error) *callError {
	if failure, ok := errors.AsType[*callError](err); ok {
		return failure
	}
	return &callError{text: err.Error()}
}

func hasCode(err error, codes ...string) bool {
	return err != nil && slices.Contains(codes, failureOf(err).code)
}

func sendError(err error) error {
	if err == nil {
		return nil
	}
	failure := failureOf(err)
	return &channel.SendError{Verdict: failure.verdict, Wait: failure.wait, Reason: failure.text}
}

// harmless is for a call that posts nothing, and so can be repeated whatever became of it.
func harmless(err error) error {
	if failure, ok := errors.AsType[*callError](err); ok && failure.verdict == channel.Unknown {
		failure.verdict = channel.Retry
	}
	return err
}

// call runs one Web API method with the bot token and decodes its answer into result, unless that is nil.
func (b *bot) call(ctx context.Context, method string, params url.Values, result any) error {
	return b.callWith(ctx, b.botToken(), method, params, result)
}

func (b *bot) callWith(ctx context.Context, c credential, method string, params url.Values, result any) error {
	token, err := b.readToken(ctx, c)
	if err != nil {
		return err
	}
	header := http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {formType}}
	body, failure := b.post(ctx, strings.TrimRight(b.settings.APIURL, "/")+"/"+method, header, []byte(params.Encode()), callTimeout)
	if failure = readAnswer(body, failure, result); failure == nil {
		return nil
	}
	failure.text = "Slack " + method + ": " + channel.Scrub(failure.text, token)
	if failure.verdict == channel.BadToken {
		failure.text += "; " + c.advice()
	}
	return failure
}

// post makes one attempt. It returns the body also with a status that is a failure.
func (b *bot) post(ctx context.Context, address string, header http.Header, body []byte, timeout time.Duration) ([]byte, *callError) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, &callError{text: "the address is not a URL"}
	}
	request.Header = header
	response, silence := channel.Do(b.link.HTTP, request)
	if silence != nil {
		return nil, &callError{text: silence.Reason, verdict: silence.Verdict}
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	switch {
	case response.StatusCode >= http.StatusMultipleChoices:
		return answer, statusError(response)
	case err != nil:
		return nil, &callError{verdict: channel.Unknown, text: "the answer was cut short: " + err.Error()}
	}
	return answer, nil
}

func statusError(response *http.Response) *callError {
	failure := &callError{text: fmt.Sprintf("HTTP %d", response.StatusCode)}
	switch response.StatusCode {
	case http.StatusTooManyRequests:
		seconds, _ := strconv.ParseInt(response.Header.Get("Retry-After"), 10, 32)
		failure.wait = time.Duration(max(seconds, 1)) * time.Second
	case http.StatusRequestEntityTooLarge:
		failure.verdict = channel.Refused
	case http.StatusGatewayTimeout:
		failure.verdict = channel.Unknown
	case http.StatusNotFound:
		failure.code = "unknown_method"
	}
	return failure
}

func readAnswer(body []byte, failure *callError, result any) *callError {
	var answer struct {
		OK            bool
		Error, Needed string
	}
	switch fromAPI := decode(body, &answer) && (answer.OK || answer.Error != ""); {
	case failure != nil && (!fromAPI || answer.OK || failure.wait > 0):
		return failure
	case !fromAPI:
		return &callError{verdict: channel.Unknown, text: "the answer is not the Web API's; check channels.slack.api_url"}
	case answer.OK:
		if result != nil {
			decode(body, result)
		}
		return nil
	}
	refusal := &callError{code: answer.Error, text: answer.Error, verdict: channel.Refused}
	switch answer.Error {
	case "invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive", "not_allowed_token_type":
		refusal.verdict = channel.BadToken
	case "ratelimited", "rate_limited":
		refusal.verdict, refusal.wait = channel.Retry, time.Second
	case "service_unavailable", "request_timeout", "team_added_to_org", "org_login_required":
		refusal.verdict = channel.Retry
	case "internal_error", "fatal_error": // part of the call may have succeeded
		refusal.verdict = channel.Unknown
	case "missing_scope":
		refusal.text += "; give the app the scope " + answer.Needed + " and install it again"
	case "not_in_channel", "channel_not_found":
		refusal.text += "; invite the bot to the channel"
	}
	return refusal
}

// decode reports whether data is JSON. A field of another type is left empty, since kinds of
// event that we do not know use our fields' names for other things.
func decode(data []byte, into any) bool {
	err := json.Unmarshal(data, into)
	_, mistyped := errors.AsType[*json.UnmarshalTypeError](err)
	return err == nil || mistyped
}
