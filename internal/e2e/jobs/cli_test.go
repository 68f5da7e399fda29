package jobs

import (
	"net/http"
	"testing"

	"bulkhead/internal/e2e"
)

func TestTheVerbsAndThePreview(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, "").Start()
	p := newProfile(t, s)
	p.put("timezone: Europe/Berlin")
	cron := func(status int, args ...string) string {
		t.Helper()
		result := s.CLI("", append([]string{"cron"}, args...)...)
		if result.Status != status {
			t.Fatalf("%q: %+v", args, result)
		}
		return result.Stdout + result.Stderr
	}
	const preview = "/api/v1/schedule?spec=0+9+*+*+1-5&timezone=Europe/Berlin&after=2026-10-23T09:00:00+02:00&count=1"
	client, _ := p.as("chat")
	client.Do(http.MethodGet, preview, nil).Want(http.StatusOK, `"times":["2026-10-26T09:00:00+01:00"]`)
	scraper, _ := p.Issue("metrics", "")
	scraper.Do(http.MethodGet, preview, nil).Want(http.StatusForbidden)
	e2e.Has(t, cron(0, "next", "30 2 * * *", "--timezone", "America/New_York", "--after", "2027-03-13T12:00:00Z"), "Sun 2027-03-14 03:30 EDT\nMon 2027-03-15 02:30 EDT")
	e2e.Has(t, cron(1, "next", "0 25 * * *"), "hour (0-23)")

	e2e.Has(t, cron(0, "create", p.name, "0 9 29 2 *", "fail", "--name", "leap"), "(Europe/Berlin)", "-02-29 09:00 CET")
	e2e.Has(t, cron(1, "run", p.name, "leap"), "the account is closed")
	cron(2, "edit", p.name, "leap")
	cron(0, "edit", p.name, "leap", "--prompt", "say hello", "--if-missed", "skip", "--skill", "")
	e2e.Equal(t, "output", cron(0, "run", p.name, "leap"), "hello\n")
	e2e.Has(t, cron(0, "runs", p.name, "leap"), "succeeded", "failed")
	e2e.Has(t, cron(0, "pause", p.name, "leap"), "leap: paused")
	e2e.Has(t, cron(0, "show", p.name, "leap"), "skip", "say hello")

	s.Stop()
	e2e.Has(t, cron(0, "run", p.name, "leap"), "No server is running")
	e2e.Equal(t, "calls without a server", len(p.model.Requests()), 2)
	s.Start()
	p.reconnect()
	e2e.Equal(t, "records", summaries(p.await("leap", 3)), "failed, succeeded, succeeded")
	e2e.Has(t, cron(0, "list", p.name, "--json"), `"state": "paused"`)
	cron(0, "remove", p.name, "leap")
	e2e.Has(t, cron(0, "list", p.name), "There are no jobs")
}
