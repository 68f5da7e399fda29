// Package anthropic is a streaming client of Anthropic's Messages protocol.
package anthropic

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"bulkhead/internal/llm"
	"bulkhead/internal/llm/wire"
)

// Provider serves the anthropic preset.
type Provider struct{}

// Complete makes one call. If the server refuses the history's thinking blocks, as it does
// when anything before one has changed, the request follows once more without them.
func (p Provider) Complete(ctx context.Context, at llm.Endpoint, req llm.Request) (llm.Response, error) {
	body, err := encodeRequest(at, req)
	if err != nil {
		return llm.Response{}, err
	}
	answer := &answer{onText: req.OnText}
	if err = (wire.API{Path: "/messages", Headers: setHeaders}).Post(ctx, at, body, answer); err == nil {
		return answer.response(req)
	}
	failure, ok := errors.AsType[*llm.Error](err)
	refusedThinking := ok && failure.Kind == llm.Rejected && answer.Size() == 0 && strings.Contains(failure.Message, "thinking")
	if refusedThinking && slices.ContainsFunc(req.Messages, func(m llm.Message) bool { return len(m.Opaque) > 0 }) {
		req.Messages = slices.Clone(req.Messages)
		for i := range req.Messages {
			req.Messages[i].Opaque = nil
		}
		return p.Complete(ctx, at, req)
	}
	return llm.Response{}, err
}

func setHeaders(header http.Header, key string) {
	header.Set("Anthropic-Version", "2023-06-01")
	if key != "" {
		header.Set("X-Api-Key", key)
	}
}
