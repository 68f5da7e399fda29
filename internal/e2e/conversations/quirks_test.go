package conversations

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/llm"
)

// streamOf returns a Chat Completions stream of these deltas.
func streamOf(finish string, deltas ...string) model.Answer {
	var raw string
	for _, delta := range deltas {
		raw += `data: {"choices":[{"index":0,"delta":` + delta + "}]}\n\n"
	}
	return model.Answer{Raw: raw + `data: {"choices":[{"index":0,"delta":{},"finish_reason":"` + finish + "\"}]}\n\ndata: [DONE]\n\n"}
}

func callsDelta(calls ...string) string { return `{"tool_calls":[` + strings.Join(calls, ",") + `]}` }

// noteCall is a whole streamed call with the given leading fields.
func noteCall(fields, note string) string {
	return `{` + fields + `,"function":{"name":"memory","arguments":` + asJSON(addNote(note).Arguments) + `}}`
}

func TestOddlyStreamedCallsEachRunOnceAndSurviveARestart(t *testing.T) {
	fragment := func(index int, text string) string {
		return fmt.Sprintf(`{"index":%d,"function":{"arguments":%s}}`, index, asJSON(text))
	}
	const opening = `{"action":"add","target":"memory","content":`
	cases := []struct {
		name           string
		deltas         []string
		saved, refused int
	}{
		{name: "all at index 0", saved: 3, deltas: []string{
			callsDelta(noteCall(`"index":0,"id":"a"`, "A")), callsDelta(noteCall(`"index":0,"id":"b"`, "B")), callsDelta(noteCall(`"index":0,"id":"c"`, "C")),
		}},
		{name: "no index in one chunk", saved: 2, deltas: []string{callsDelta(noteCall(`"id":"a"`, "D"), noteCall(`"id":"b"`, "E"))}},
		{name: "no index in two chunks", saved: 2, deltas: []string{callsDelta(noteCall(`"id":"a"`, "F")), callsDelta(noteCall(`"id":"b"`, "G"))}},
		{name: "interleaved", saved: 2, deltas: []string{
			callsDelta(`{"index":0,"id":"a","function":{"name":"memory"}}`, `{"index":1,"id":"b","function":{"name":"memory"}}`),
			callsDelta(fragment(1, opening), fragment(0, opening)), callsDelta(fragment(0, `"H"}`)), callsDelta(fragment(1, `"I"}`)),
		}},
		{name: "no id and no name", saved: 1, refused: 1, deltas: []string{
			callsDelta(noteCall(`"index":0`, "J")), callsDelta(`{"index":1,"id":"b","function":{"arguments":"{}"}}`),
		}},
		{name: "odd ids", saved: 3, deltas: []string{
			callsDelta(noteCall(`"index":0,"id":"a|1"`, "K"), noteCall(`"index":1,"id":"a.1"`, "L"), noteCall(`"index":2,"id":"a:1"`, "M")),
		}},
	}
	eachBot(t, func(t *testing.T, b *bot) {
		var last model.Request
		for _, c := range cases {
			b.send("s", "hold "+c.name)
			held := b.next()
			held.answer <- streamOf("tool_calls", c.deltas...)
			before := len(results(held.Request))
			held = b.next()
			got := strings.Join(results(held.Request)[before:], "\n")
			e2e.Equal(t, "the results of "+c.name, [2]int{strings.Count(got, "Saved."), strings.Count(got, "Error:")}, [2]int{c.saved, c.refused})
			held.reply("Done.")
			b.wantReply("s", "hold "+c.name, "Done.")
			last = held.Request
		}
		b.crash()
		e2e.Has(t, b.notesSeenBy(b.server.Client, "other"), "notes\n- "+strings.Join(strings.Split("ABCDEFGHIJKLM", ""), "\n- ")+"\n\n")
		b.ask("s", "hello")
		e2e.Equal(t, "the history after a restart", asJSON(b.lastRequest().Messages[:len(last.Messages)]), asJSON(last.Messages))

		b.configure("api: responses", "")
		b.ask("s", "hello")
		equalLists(t, "the results in Responses", results(b.lastRequest()), results(last)...)

		b.api = model.Anthropic
		b.configure("", "")
		b.ask("s", "hello")
		equalLists(t, "the results in Messages", results(b.lastRequest()), results(last)...)
	})
}

func TestUsageIsRecordedOrEstimated(t *testing.T) {
	eachAPI(t, func(t *testing.T, b *bot) {
		b.send("s", "hold")
		b.next().answer <- model.Answer{Text: "Counted.", Usage: llm.Usage{Input: 1234, Output: 56}}
		b.send("s", "hold again")
		b.next().answer <- model.Answer{Text: strings.Repeat("four", 100), NoUsage: true}
		b.outcome("s", "hold again").Want(http.StatusOK)
		b.wantRequests(2)
		items := e2e.Items[struct{ Usage llm.Usage }](b.server.Do(http.MethodGet, b.path("s", "messages"), nil))
		e2e.Equal(t, "the reported usage", items[1].Usage, llm.Usage{Input: 1234, Output: 56})
		e2e.Equal(t, "the estimated output", items[3].Usage.Output, 100)
		e2e.Equal(t, "the metric", b.server.Metric(`bulkhead_tokens_total{direction="output",profile="`+b.name+`"`), 156)
	})
}

func TestReasoningGoesBackToItsModelAndNowhereElse(t *testing.T) {
	thinking := model.Answer{Body: `{"type":"message","role":"assistant","stop_reason":"tool_use","content":[
		{"type":"thinking","thinking":"PRIVATE-thought","signature":"PRIVATE-signature"},
		{"type":"tool_use","id":"a","name":"memory","input":` + addNote("tea").Arguments + `}]}`}
	reasoning := streamOf("tool_calls", `{"reasoning_content":"PRIVATE-thought"}`,
		callsDelta(noteCall(`"index":0,"id":"a","extra_content":{"google":{"thought_signature":"PRIVATE-signature"}}`, "tea")))
	eachAPI(t, func(t *testing.T, b *bot) {
		socket := b.server.Socket(b.name)
		say(socket, "s", "hold")
		b.next().answer <- map[model.API]model.Answer{model.OpenAI: reasoning, model.Anthropic: thinking}[b.api]
		held := b.next()
		e2e.Has(t, string(held.Body), "PRIVATE-thought", "PRIVATE-signature")
		held.reply("Done.")
		for frame := ""; !strings.Contains(frame, `"type":"reply"`); {
			_, data, err := socket.ReadMessage()
			if err != nil {
				t.Fatal(err)
			}
			frame = string(data)
			e2e.Lacks(t, frame, "PRIVATE")
		}
		b.crash()
		b.ask("s", "hello")
		e2e.Has(t, string(b.lastRequest().Body), "PRIVATE-thought", "PRIVATE-signature")
		e2e.Lacks(t, b.server.Do(http.MethodGet, b.path("s", "messages"), nil).Want(http.StatusOK).Body, "PRIVATE")

		b.useModel(b.respond)
		b.ask("s", "hello, other model")
		e2e.Lacks(t, string(b.lastRequest().Body), "PRIVATE", "extra_content")
	})
}

func TestInlineThinkingReachesNoClient(t *testing.T) {
	eachBot(t, func(t *testing.T, b *bot) {
		socket := b.server.Socket(b.name)
		for want, chunks := range map[string][]string{
			"Split.":                   {"<thi", "nk>PRIVATE</th", "ink>Split."},
			"Unclosed.":                {"Unclosed.", "<think>PRIVATE"},
			"```\n<think>quoted\n```.": {"```\n<think>", "quoted\n```."},
		} {
			say(socket, "s", "hold "+asJSON(want))
			b.next().answer <- model.Answer{Chunks: chunks}
			frames := socket.ReadUntil("reply")
			e2e.Lacks(t, asJSON(frames), "PRIVATE")
			e2e.Equal(t, "the reply", frames[len(frames)-1].Text, want)
		}
	})
}
