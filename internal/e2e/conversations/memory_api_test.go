package conversations

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
)

func TestOwnersEditNotesBesideTurns(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		type notebook struct {
			Person, Name string
			Entries      []string
		}
		fake, notes := model.Start(t, e2e.Obey), e2e.ProfilePath("acme", "memory")
		s.Start().PutProfile("acme", e2e.ModelAt(fake))
		s.PutProfile("other", e2e.ModelAt(fake))
		s.SetSecret("acme", "KEY", "a-secret-value")
		change := func(action, person, content, oldText string) e2e.Response {
			return s.Do("PATCH", notes, e2e.Args{"action": action, "person": person, "content": content, "old_text": oldText})
		}

		var writers sync.WaitGroup
		for i := range 8 {
			writers.Go(func() { change("add", "", fmt.Sprint("by hand ", i), "").Want(200) })
			writers.Go(func() {
				s.Use("acme", fmt.Sprint("s", i), "memory", e2e.Args{"action": "add", "target": "memory", "content": fmt.Sprint("by a turn ", i)})
			})
		}
		writers.Wait()
		if kept := e2e.Items[notebook](s.Do("GET", notes, nil))[0].Entries; len(kept) != 16 {
			t.Errorf("of 16 notes these are kept: %q", kept)
		}

		member, id := s.Issue("chat", "acme")
		ann := "token:" + id
		change("add", ann, " likes tea, says a-secret-value\x00 ", "").Want(200, "\"likes tea, says [redacted]\uFFFD\"")
		change("replace", ann, "likes coffee", "likes tea").WantProblem(409, "note_changed")
		change("add", ann, strings.Repeat("é", 4000), "").WantProblem(413, "notes_full", "4000")
		change("add", ann, " ", "").WantProblem(422, "invalid_note")
		change("remove", ann, "", "").WantProblem(422, "invalid_note")
		change("add", "Ann", "likes tea", "").WantProblem(422, "invalid_person")
		member.Ask("acme", "s", "hello")
		seen := fake.Requests()[len(fake.Requests())-1].System
		e2e.Has(t, seen, "- likes tea, says [redacted]")
		e2e.Lacks(t, seen, "by hand")

		change("add", "discord:1", strings.Repeat("é", 4000), "").Want(200, `"size":4000`)
		change("add", "slack:U1", "gone soon", "").Want(200)
		change("remove", "slack:U1", "", "gone soon").Want(200, `"entries":[]`)
		s.Do("GET", notes+"?limit=1", nil).Want(200, `"person":""`, `"person":"discord:1"`, `"next":"discord:1"`)
		if rest := e2e.Items[notebook](s.Do("GET", notes+"?limit=1&cursor=discord:1", nil).Want(200, `"next":null`)); len(rest) != 1 || rest[0].Person != ann || rest[0].Name == "" {
			t.Errorf("the second page is %+v, want %s with a name", rest, ann)
		}
		if others := e2e.Items[notebook](s.Do("GET", e2e.ProfilePath("other", "memory"), nil)); len(others) != 1 || len(others[0].Entries) != 0 {
			t.Errorf("another profile has %+v", others)
		}
		e2e.Lacks(t, s.Do("GET", "/api/v1/audit", nil).Want(200, "memory.change", "discord:1").Body, "likes tea")
	})
}
