// Package openai is a streaming client of the Chat Completions protocol, for OpenAI and the servers that copy it.
package openai

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"strings"

	"bulkhead/internal/llm"
	"bulkhead/internal/llm/wire"
)

// Provider serves the presets openai-compatible, openai, openrouter, gemini, deepseek and ollama.
type Provider struct{}

// Complete makes one call. If the server refuses it over a known quirk, the corrected request follows at once.
func (Provider) Complete(ctx context.Context, at llm.Endpoint, req llm.Request) (llm.Response, error) {
	api := wire.API{Path: "/chat/completions", Headers: setHeaders}
	quirks := presetQuirks(at.Provider)
	var refused []byte
	var refusal error
	for {
		body, err := encodeRequest(at, req, quirks)
		if err != nil {
			return llm.Response{}, err
		}
		if bytes.Equal(body, refused) {
			return llm.Response{}, refusal
		}
		answer := newAnswer(req)
		if err = api.Post(ctx, at, body, answer); err == nil {
			return answer.response(req)
		}
		failure, ok := errors.AsType[*llm.Error](err)
		if !ok || failure.Kind != llm.Rejected || answer.Size() > 0 {
			return llm.Response{}, err
		}
		refused, refusal = body, err
		quirks.learn(failure.Message)
	}
}

func setHeaders(header http.Header, key string) {
	if key != "" {
		header.Set("Authorization", "Bearer "+key)
	}
}

// quirks are the ways in which a server departs from the most widely accepted request.
type quirks struct {
	maxCompletionTokens bool // it refuses max_tokens
	reasoningContent    bool // it requires that field on the assistant's messages
	thoughtSignatures   bool // it requires one on calls
	noStreamOptions     bool
	noReasoningEffort   bool // it takes tools only with reasoning turned off
}

func presetQuirks(preset string) quirks {
	return quirks{
		maxCompletionTokens: preset == "openai",
		reasoningContent:    preset == "deepseek",
		thoughtSignatures:   preset == "gemini",
	}
}

// learn turns on the quirks that a refusal names. None is ever turned off, so corrections come to an end.
func (q *quirks) learn(refusal string) {
	for field, quirk := range map[string]*bool{
		"max_completion_tokens":       &q.maxCompletionTokens,
		"reasoning_content":           &q.reasoningContent,
		"thought_signature":           &q.thoughtSignatures,
		"stream_options":              &q.noStreamOptions,
		"tools with reasoning_effort": &q.noReasoningEffort,
	} {
		*quirk = *quirk || strings.Contains(refusal, field)
	}
}
