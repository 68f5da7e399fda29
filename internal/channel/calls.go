package channel

import (
	"errors"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
)

const maxReason = 300 // bytes

// Do makes one call. Without an answer, its error says whether the call may have arrived, and never quotes the URL,
// which may hold a token.
func Do(client *http.Client, request *http.Request) (*http.Response, *SendError) {
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	response, err := client.Do(request.WithContext(httptrace.WithClientTrace(request.Context(), trace))) //nolint:gosec // the operator's address, or one that it gave
	if err == nil {
		return response, nil
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	failure := &SendError{Verdict: Retry, Reason: "no answer: " + err.Error()}
	if connected.Load() {
		failure.Verdict = Unknown
	}
	return nil, failure
}

// Scrub makes a server's or the network's words safe to show.
func Scrub(text, token string) string {
	text = strings.NewReplacer(token, "[token]", url.QueryEscape(token), "[token]").Replace(text)
	return strings.ToValidUTF8(text[:min(len(text), maxReason)], "")
}
