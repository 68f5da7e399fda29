package api

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"time"

	"bulkhead/internal/llm"
)

const (
	keepAliveEvery    = 5 * time.Second
	chunkWriteTimeout = 30 * time.Second
	recheckTokenAfter = time.Second
)

// chunkStream writes an answer as server-sent events. It sends no header until it must, so that an early failure has its status.
type chunkStream struct {
	w     http.ResponseWriter
	head  openAICompletion
	begun bool
	err   error // of the first write that failed
}

// follow relays a turn's text until ended is closed, the client has gone or verify refuses its token.
func (c *chunkStream) follow(ctx context.Context, text *textFollower, ended <-chan struct{}, verify func() error) error {
	ticker := time.NewTicker(keepAliveEvery)
	defer ticker.Stop()
	for verified := time.Now(); c.err == nil; {
		select {
		case <-ended:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ticker.C:
		case <-text.changed:
		}
		if time.Since(verified) > recheckTokenAfter {
			if err := verify(); err != nil {
				return err
			}
			verified = time.Now()
		}
		if news := text.take(); news != "" {
			c.delta(openAIDelta{Content: &news}, nil)
		} else {
			c.write(": working\n\n")
		}
	}
	return badRequest("the client does not read the stream")
}

func (c *chunkStream) finish(rest string, used llm.Usage, withUsage bool) {
	if rest != "" {
		c.delta(openAIDelta{Content: &rest}, nil)
	}
	c.delta(openAIDelta{}, new("stop"))
	if withUsage {
		chunk := c.head
		chunk.Choices, chunk.Usage = []openAIChoice{}, asOpenAIUsage(used)
		c.data(chunk)
	}
	c.write("data: [DONE]\n\n")
}

func (c *chunkStream) delta(delta openAIDelta, finishReason *string) {
	chunk := c.head
	chunk.Choices = []openAIChoice{{Delta: &delta, FinishReason: finishReason}}
	c.data(chunk)
}

func (c *chunkStream) data(value any) {
	data, _ := json.Marshal(value) // our own types always encode
	c.write("data: " + string(data) + "\n\n")
}

func (c *chunkStream) write(frame string) {
	if !c.begun {
		c.begun = true
		c.w.Header().Set("Content-Type", "text/event-stream")
		c.w.Header().Set("X-Accel-Buffering", "no") // or nginx holds the stream back
		c.delta(openAIDelta{Role: "assistant", Content: new("")}, nil)
	}
	if c.err != nil {
		return
	}
	control := http.NewResponseController(c.w)
	_ = control.SetWriteDeadline(time.Now().Add(chunkWriteTimeout)) // a real connection has deadlines
	if _, c.err = io.WriteString(c.w, frame); c.err == nil {
		c.err = control.Flush()
	}
	_ = control.SetWriteDeadline(time.Time{}) // the connection may serve another request
}
