package conversations

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/llm"
)

func TestToolCallsRunInOrderAndTheirResultsGoBack(t *testing.T) {
	eachAPI(t, func(t *testing.T, b *bot) {
		b.configure("", "soul: You sell tea.\ntoolsets: [memory]")
		b.send("s", "hold")
		first := b.next()
		equalLists(t, "the tools", first.Tools, "memory")
		e2e.Equal(t, "the key", first.Key, "key-of-profile-"+b.name)
		e2e.Has(t, first.System, "You sell tea.")
		first.answer <- model.Answer{Text: "Noting.", Calls: []llm.Call{addNote("tea"), {Name: "memory", Arguments: edit("remove", "memory", "", "tea")}}}
		second := b.next()
		const saved = "Saved. These notes use 3 of 8000 characters."
		equalLists(t, "the results", results(second.Request), saved, "Removed.")
		second.reply("Done.")
		b.wantReply("s", "hold", "Done.")
		b.wantTranscript("s", "user: hold", "assistant: Noting.", "tool: "+saved, "tool: Removed.", "assistant: Done.")
	})
}

func TestBadCallsAreExplainedToTheModel(t *testing.T) {
	eachAPI(t, func(t *testing.T, b *bot) {
		for call, explanation := range map[string]string{
			`teleport {}`:             `no tool "teleport" here; the tools are [`,
			`tele.port! {}`:           `no tool "tele.port!"`,
			`memory {"action": "add"`: "one JSON object",
			`memory ["add"]`:          "one JSON object",
			`memory {"action": 1}`:    `"action" must be a string`,
			`memory {}`:               "target must be",
		} {
			e2e.Has(t, b.ask("s", "call "+call), "Error: ", explanation)
			e2e.Equal(t, "the error mark", b.lastRequest().LastMessage().IsError, b.api == model.Anthropic)
		}
	})
}

func TestEmptyToolsetsOfferAndRunNothing(t *testing.T) {
	eachAPI(t, func(t *testing.T, b *bot) {
		b.ask("s", "call memory "+edit("add", "memory", "old-note", ""))
		b.configure("", "toolsets: []")
		e2e.Lacks(t, b.notesSeenBy(b.server.Client, "other"), "old-note")
		b.useModel(b.hold) // with no tools, Anthropic gets results as the user's text
		b.configure("", "toolsets: []")
		b.send("s", "hold")
		held := b.next()
		equalLists(t, "the tools", held.Tools)
		held.answer <- model.Answer{Calls: []llm.Call{addNote("new-note")}}
		held = b.next()
		e2e.Has(t, held.LastMessage().Text, `no tool "memory"`)
		held.reply("Sorry.")
		b.wantReply("s", "hold", "Sorry.")
		b.useModel(b.respond)
		e2e.Lacks(t, b.notesSeenBy(b.server.Client, "other"), "new-note")
	})
}

func TestMaxStepsBoundsEachTurn(t *testing.T) {
	eachAPI(t, func(t *testing.T, b *bot) {
		b.configure("", "max_steps: 2")
		b.send("s", "hold")
		for range 2 {
			b.next().answer <- model.Answer{Calls: []llm.Call{addNote("again")}}
		}
		b.outcome("s", "hold").WantProblem(http.StatusBadGateway, "max_steps")
		b.wantRequests(2)
		e2e.Has(t, b.ask("s", "call memory "+edit("add", "memory", "two steps", "")), "Saved.")
	})
}

func TestRetryAfterIsObeyed(t *testing.T) {
	eachAPI(t, func(t *testing.T, b *bot) {
		b.send("s", "hold")
		held, refused := b.next(), time.Now()
		held.answer <- model.Answer{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"1"}}}
		held = b.next()
		if waited := time.Since(refused); waited < time.Second {
			t.Fatalf("the retry came after %v", waited)
		}
		held.reply("At last.")
		b.wantReply("s", "hold", "At last.")

		b.send("s", "hold long")
		b.next().answer <- model.Answer{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"300"}}}
		b.server.Do(http.MethodPost, b.path("s", "stop"), nil).Want(http.StatusOK)
		b.outcome("s", "hold long").WantProblem(http.StatusBadGateway, "stopped")
	})
}

func TestSilentModelTimesOut(t *testing.T) {
	eachAPI(t, func(t *testing.T, b *bot) {
		b.configure("timeout: 1s", "")
		started := time.Now()
		b.outcome("s", "hold").WantProblem(http.StatusBadGateway, "model_timeout")
		if waited := time.Since(started); waited < 2*time.Second {
			t.Fatalf("a try and a retry took only %v", waited)
		}
		b.configure("", "")
		e2e.Equal(t, "the next reply", b.ask("s", "hi"), "re: hi")
	})
}

func TestRefusedKeyIsNotRetriedAndIsNamedOnlyToOwners(t *testing.T) {
	eachAPI(t, func(t *testing.T, b *bot) {
		b.outcome("s", "status 401").WantProblem(http.StatusBadGateway, "model_unauthorized", "MODEL_KEY")
		b.wantRequests(1)
		chat, _ := b.server.Issue("chat", b.name)
		refusal := chat.SendAndWait(b.name, "s", "", "status 401")
		refusal.WantProblem(http.StatusBadGateway, "model_unauthorized")
		e2e.Lacks(t, refusal.Body, "MODEL_KEY")
	})
}

func TestCutOffCallsNeverRun(t *testing.T) {
	eachAPI(t, func(t *testing.T, b *bot) {
		b.send("s", "hold")
		b.next().answer <- model.Answer{Calls: []llm.Call{addNote("broken-off")}, Cut: true}
		retry := b.next()
		e2e.Equal(t, "the messages after a broken stream", len(retry.Messages), 1)
		retry.answer <- model.Answer{Calls: []llm.Call{addNote("over-the-limit")}, Truncated: true}
		told := b.next()
		e2e.Has(t, strings.Join(results(told.Request), "\n"), "not run", "output limit")
		told.answer <- model.Answer{Text: "A long", Truncated: true}
		e2e.Has(t, replyOf(b.outcome("s", "hold")), "A long", "output limit")
		e2e.Lacks(t, b.notesSeenBy(b.server.Client, "other"), "broken-off", "over-the-limit")
	})
}

func TestBlankAnswerFailsTheTurn(t *testing.T) {
	eachAPI(t, func(t *testing.T, b *bot) {
		for code, answer := range map[string]model.Answer{"model_empty_answer": {Text: " "}, "model_output_limit": {Truncated: true}} {
			b.send("s", "hold "+code)
			b.next().answer <- answer
			b.outcome("s", "hold "+code).WantProblem(http.StatusBadGateway, code)
		}
	})
}
