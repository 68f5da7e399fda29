package conversations

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
)

func TestNotesAreAddedReplacedRemovedAndKept(t *testing.T) {
	eachAPI(t, func(t *testing.T, b *bot) {
		for _, step := range []struct{ action, content, oldText, result string }{
			{"add", "likes green tea", "", "Saved."},
			{"add", "likes green tea", "", "already"},
			{"add", "likes black tea", "", "Saved."},
			{"add", "lives in Oslo", "", "Saved."},
			{"remove", "", "tea", "Error: old_text is in 2 notes"},
			{"remove", "", "coffee", "Error: old_text is in 0 notes"},
			{"remove", "", "", "Error: remove needs old_text"},
			{"replace", "", "Oslo", "Error: replace needs content"},
			{"shred", "x", "x", "Error: action must be"},
			{"replace", "lives in\x00Bergen", "Oslo", "Saved."},
			{"remove", "", "black", "Removed."},
		} {
			e2e.Has(t, b.ask("s", "call memory "+edit(step.action, "memory", step.content, step.oldText)), step.result)
		}
		b.crash()
		e2e.Has(t, b.notesSeenBy(b.server.Client, "other"), "## Your notes\n- likes green tea\n- lives in\uFFFDBergen\n\n")
	})
}

func TestNotesHaveALimit(t *testing.T) {
	eachBot(t, func(t *testing.T, b *bot) {
		for target, limit := range map[string]int{"memory": 8000, "user": 4000} {
			full := strings.Repeat("é", limit)
			e2e.Has(t, b.ask("s", "call memory "+edit("add", target, full+"é", "")), "Error: not saved", fmt.Sprint("the limit is ", limit))
			e2e.Has(t, b.ask("s", "call memory "+edit("add", target, full, "")), "Saved.")
			e2e.Has(t, b.ask("s", "call memory "+edit("add", target, "more", "")), "Error: not saved")
			e2e.Has(t, b.ask("s", "call memory "+edit("replace", target, full+"é", "é")), "Error: not saved")
			e2e.Has(t, b.notesSeenBy(b.server.Client, target), "- "+full+"\n\n")
		}
	})
}

func TestNotesReachOnlyThoseWhoMaySeeThem(t *testing.T) {
	eachAPI(t, func(t *testing.T, b *bot) {
		other := newBot(t, b.server, "other-"+b.name, b.api)
		ann, _ := b.server.Issue("chat", b.name)
		ben, _ := b.server.Issue("chat", b.name)
		owner, _ := b.server.Issue("owner", b.name)
		b.ask("s", "call memory "+edit("add", "memory", "NOTE-profile", ""))
		b.ask("s", "call memory "+edit("add", "user", "NOTE-admin", ""))
		ann.Ask(b.name, "s", "call memory "+edit("add", "user", "NOTE-ann", ""))
		e2e.Has(t, ben.Ask(b.name, "s", "call memory "+edit("remove", "user", "", "-ann")), "Error: old_text is in 0 notes")
		for _, action := range []string{"add", "replace", "remove"} {
			e2e.Has(t, ben.Ask(b.name, "s", "call memory "+edit(action, "memory", "planted", "-profile")), "Error: target must be")
		}
		note := regexp.MustCompile(`NOTE-\w+|planted`)
		for client, want := range map[*e2e.Client][]string{
			b.server.Client: {"NOTE-profile", "NOTE-admin"}, owner: {"NOTE-profile"}, ann: {"NOTE-ann"}, ben: nil,
		} {
			b.notesSeenBy(client, "shared")
			equalLists(t, "the notes in the request", note.FindAllString(string(b.lastRequest().Body), -1), want...)
		}
		e2e.Lacks(t, b.notesSeenBy(owner, "s"), "NOTE-admin")
		e2e.Lacks(t, other.notesSeenBy(b.server.Client, "s"), "NOTE-")
	})
}

func TestConcurrentEditsAreAllKept(t *testing.T) {
	eachBot(t, func(t *testing.T, b *bot) {
		var answers []<-chan e2e.Response
		for i := range 12 {
			answers = append(answers, b.outcomeLater(fmt.Sprint(i), "call memory "+edit("add", "memory", fmt.Sprint("note ", i), "")))
		}
		for _, answer := range answers {
			receive(t, answer).Want(http.StatusOK, "Saved.")
		}
		e2e.Equal(t, "the number of notes", strings.Count(b.notesSeenBy(b.server.Client, "reader"), "- note "), len(answers))
	})
}

// promptOf returns a request's tools, system prompt and messages as sent, less the cache marks, which move.
func promptOf(t *testing.T, r model.Request) string {
	var body struct{ Tools, System, Messages json.RawMessage }
	if err := json.Unmarshal(r.Body, &body); err != nil {
		t.Fatal(err)
	}
	prompt := string(body.Tools) + string(body.System) + strings.TrimSuffix(string(body.Messages), "]")
	prompt = strings.ReplaceAll(prompt, `,"cache_control":{"type":"ephemeral"}`, "")
	return regexp.MustCompile(`Today is \w+, \d+ \w+ \d+`).ReplaceAllString(prompt, "") // midnight may pass
}

func TestPromptPrefixChangesOnlyWithAnotherSessionsEdit(t *testing.T) {
	eachAPI(t, func(t *testing.T, b *bot) {
		b.ask("other", "call memory "+edit("add", "memory", "earlier-note", ""))
		for _, text := range []string{
			"hello", "call memory " + edit("add", "user", "own-note", ""), "call memory " + edit("remove", "memory", "", "earlier-note"), "and now?",
		} {
			b.ask("s", text)
		}
		b.crash()
		b.ask("s", "after a restart")
		requests := b.model.Requests()[2:]
		e2e.Has(t, requests[0].System, "earlier-note")
		for i := 1; i < len(requests); i++ {
			if before, now := promptOf(t, requests[i-1]), promptOf(t, requests[i]); !strings.HasPrefix(now, before) {
				t.Fatalf("request %d does not extend the one before:\n%s\n%s", i, before, now)
			}
		}
		b.ask("other", "call memory "+edit("add", "memory", "foreign-note", ""))
		system := b.notesSeenBy(b.server.Client, "s")
		e2e.Has(t, system, "foreign-note", "own-note")
		e2e.Lacks(t, system, "earlier-note")
	})
}
