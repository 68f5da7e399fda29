package api

import (
	"net/http"
	"strings"

	"bulkhead/internal/llm"
	"bulkhead/internal/usage"
)

// shouldRetry overrides the OpenAI SDKs' habit of repeating a request after 409, 429 and 5xx.
const shouldRetry = "X-Should-Retry"

func speaksOpenAI(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/v1/") }

type openAIFailure struct {
	Error openAIError `json:"error"`
}

type openAIError struct {
	Message string  `json:"message"`
	Type    string  `json:"type"`
	Param   *string `json:"param"`
	Code    string  `json:"code"`
}

func asOpenAIFailure(p *problem) openAIFailure {
	e := openAIError{Message: p.Detail, Type: "invalid_request_error", Code: p.Code}
	switch {
	case p.Status == http.StatusUnauthorized:
		e.Code = "invalid_api_key"
	case p.Code == usage.Exceeded:
		e.Type = "insufficient_quota"
	case p.Status == http.StatusTooManyRequests:
		e.Type = "rate_limit_error"
	case p.Status >= http.StatusInternalServerError:
		e.Type = "server_error"
	}
	return openAIFailure{e}
}

func writeOpenAIError(w http.ResponseWriter, p *problem) {
	if p.Status == http.StatusConflict { // only the operator or the caller can mend these
		w.Header().Set(shouldRetry, "false")
	}
	writeJSON(w, p.Status, asOpenAIFailure(p))
}

type openAIModel struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"`
	OwnedBy string `json:"owned_by"`
}

// openAICompletion is a whole answer, or one chunk of it.
type openAICompletion struct {
	ID      string         `json:"id"`
	Object  string         `json:"object"`
	Created int64          `json:"created"`
	Model   string         `json:"model"`
	Choices []openAIChoice `json:"choices"`
	Usage   *openAIUsage   `json:"usage,omitempty"`
}

type openAIChoice struct {
	Index        int            `json:"index"`
	Message      *openAIMessage `json:"message,omitempty"`
	Delta        *openAIDelta   `json:"delta,omitempty"`
	Logprobs     *none          `json:"logprobs"`
	FinishReason *string        `json:"finish_reason"`
}

type openAIMessage struct {
	Role    string  `json:"role"`
	Content string  `json:"content"`
	Refusal *string `json:"refusal"`
}

type openAIDelta struct {
	Role    string  `json:"role,omitempty"`
	Content *string `json:"content,omitempty"`
}

type openAIUsage struct {
	Prompt     int `json:"prompt_tokens"`
	Completion int `json:"completion_tokens"`
	Total      int `json:"total_tokens"`
	Details    struct {
		Cached int `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
}

func asOpenAIUsage(used llm.Usage) *openAIUsage {
	u := &openAIUsage{Prompt: used.Input, Completion: used.Output, Total: used.Input + used.Output}
	u.Details.Cached = used.Cached
	return u
}
