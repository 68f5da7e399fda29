package inlets

import (
	"net/http"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
)

func TestAnAcknowledgedEventSurvivesACrashAndExpiresOnlyOnceAnswered(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		w, release := &world{Client: s.Start().Client, t: t, name: "p"}, make(chan struct{})
		w.route(func(r model.Request) model.Answer {
			if strings.Contains(r.LastUser(), "slow") {
				select {
				case <-release:
				case <-r.Context.Done():
				}
			}
			return model.Answer{Text: "Handled."}
		}, "signature: github, per_minute: 100", "")
		transcript := func(id string) e2e.Response {
			return w.Do(http.MethodGet, e2e.ProfilePath(w.name, "transcripts", id), nil)
		}
		accepted := func(delivery, body string) string {
			_, id, _ := strings.Cut(w.push(delivery, body, http.StatusAccepted).body, `"transcript":"`)
			id, _, _ = strings.Cut(id, `"`)
			return id
		}
		old := accepted("old", `"quick"`)
		w.wantTurns(1)
		slow := accepted("slow", `"slow"`)
		s.Kill()
		s.Execute(`UPDATE one_offs SET expires_at = 1`)
		w.Client = s.Start().Client
		accepted("new", `"new"`)
		e2e.Eventually(t, "the answered event is gone", func() bool { return transcript(old).Status == http.StatusNotFound })
		w.push("slow", `"slow"`, http.StatusOK, "duplicate")
		close(release)
		e2e.Eventually(t, "the other is answered", func() bool { return strings.Contains(transcript(slow).Body, "Handled.") })
	})
}
