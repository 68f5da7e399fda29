package mcp

import (
	"errors"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"bulkhead/internal/excerpt"
	"bulkhead/internal/fault"
)

const (
	maxReasonBytes = 600
	// codeRejected marks, in the SDK, a failure of the transport and not an answer.
	codeRejected = -32005
)

// explained is a reason that has been through explain.
type explained string

func (e explained) Error() string { return string(e) }

// problem is a failure in our own words, which the SDK wraps in its own.
type problem struct {
	text   string
	status int // of HTTP, if the server answered
}

func (p problem) Error() string { return p.text }

func problemf(format string, args ...any) error { return problem{text: fmt.Sprintf(format, args...)} }

func statusOf(err error) int {
	if p, ok := errors.AsType[problem](err); ok {
		return p.status
	}
	return 0
}

// answerOf returns the error that the server answered with, or nil if the failure is another.
func answerOf(err error) *jsonrpc.Error {
	if answer, ok := errors.AsType[*jsonrpc.Error](err); ok && answer.Code != codeRejected {
		return answer
	}
	return nil
}

// explain words a failure for the model and the operator: short, scrubbed, and with a program's last output.
func (c *connection) explain(err error) string {
	if done, ok := errors.AsType[explained](err); ok {
		return string(done)
	}
	if c.scrubber == nil {
		return "the profile's secrets cannot be read"
	}
	text := "the connection broke, or its answer is not valid MCP: " + err.Error()
	if own, ok := errors.AsType[problem](err); ok {
		text = own.text
	} else if f := fault.As(err); f != nil {
		text = f.Message
	} else if answer := answerOf(err); answer != nil {
		text = "it answered with an error: " + answer.Message
	}
	if c.config.URL != "" {
		text = strings.ReplaceAll(text, c.config.URL, "its url") // which may hold a key
	}
	// Scrubbing comes before each cut, which could leave half of a secret.
	text = excerpt.Bytes(oneLine(c.scrubber.Scrub(text)), maxReasonBytes)
	if c.program != nil {
		if last := oneLine(c.scrubber.Scrub(c.program.output.String())); last != "" {
			text += "; its last output: " + strings.ToValidUTF8(last[max(0, len(last)-maxReasonBytes):], "")
		}
	}
	return text
}

func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(r rune) bool { return r <= ' ' }), " ")
}
