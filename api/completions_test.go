package api

import (
	"context"
	"errors"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"bulkhead/internal/sessions"
)

func TestStreamedTextOnlyGrowsAndEndsAsTheReply(t *testing.T) {
	for _, c := range []struct{ script, earlier, reply, want string }{
		{"a|b", "", "ab", "ab"},
		{"ab|RESTART|a|bc", "", "abc", "abc"},
		{"ab|RESTART|a|x", "", "ax", "ab" + startedOver + "ax"},
		{"abc|RESTART|a", "", "a", "abc" + startedOver + "a"},
		{"a|STEP a|STEP |b", "a", "b", "a\n\nb"},
		{"a|STEP a", "", "a", "a"},
		{"a|RESTART|STEP |b", "", "b", "a" + startedOver + "b"},
		{"a", "", "a\n\n(Cut off.)", "a\n\n(Cut off.)"},
		{"STEP a", "a", "b", "a\n\nb"},
		{"RESTART", "a", "b", "a\n\nb"},
	} {
		f, got := newTextFollower(), ""
		f.activate()
		for step := range strings.SplitSeq(c.script, "|") {
			if text, isStep := strings.CutPrefix(step, "STEP "); isStep {
				f.Event(sessions.Event{Kind: sessions.Step, Text: text})
			} else if step == "RESTART" {
				f.Restart()
			} else {
				f.Delta(step)
			}
			got += f.take()
		}
		if got += f.finish(sessions.Event{Text: c.reply, Detail: sessions.Detail{Earlier: c.earlier}}); got != c.want {
			t.Errorf("%s: got %q, want %q", c.script, got, c.want)
		}
	}
}

func TestAQuietStreamIsKeptAliveUntilItsTokenIsRevoked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recorder, began, revoked := httptest.NewRecorder(), time.Now(), errors.New("revoked")
		err := (&chunkStream{w: recorder}).follow(context.Background(), newTextFollower(), nil, func() error {
			if time.Since(began) > 3*keepAliveEvery {
				return revoked
			}
			return nil
		})
		if comments := strings.Count(recorder.Body.String(), "\n: working\n"); comments != 3 || !errors.Is(err, revoked) {
			t.Fatalf("got %d comments and %v", comments, err)
		}
	})
}

func FuzzChatRequest(f *testing.F) {
	f.Add(`{"model": "m", "messages": [{"role": "assistant", "content": "a"}, {"role": "tool", "content": [{"type": "image_url", "image_url": "data:,x"}]}]}`)
	f.Add(`{"model": "m", "messages": [{"role": "system", "content": "a"}, {"role": "assistant", "tool_calls": [{}]}]}`)
	f.Fuzz(func(t *testing.T, body string) {
		request, err := readChatRequest([]byte(body))
		if err != nil {
			return
		}
		_, history, err := request.conversation()
		for i, m := range history {
			if m.FromModel != (i%2 == 1) {
				t.Fatalf("message %d is out of turn", i)
			}
		}
		if err == nil && len(history)%2 == 0 {
			t.Fatal("the user is not last")
		}
	})
}
