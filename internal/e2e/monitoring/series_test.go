package monitoring

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
)

const echo = "model: {provider: echo}\n"

func exposition(s *e2e.Server) string {
	return s.Do(http.MethodGet, "/metrics", nil).Want(http.StatusOK).Body
}

// countSeries counts those whose line holds the text.
func countSeries(s *e2e.Server, text string) (count int) {
	for line := range strings.Lines(exposition(s)) {
		if !strings.HasPrefix(line, "#") && strings.Contains(line, text) {
			count++
		}
	}
	return count
}

func keyless(provider *model.Server) string {
	return fmt.Sprintf("model: {provider: openai-compatible, name: m, base_url: %q, api_key_secret: KEY}\n", provider.URL)
}

func addJob(s *e2e.Server, profile, schedule string) {
	s.Do(http.MethodPost, e2e.ProfilePath(profile, "jobs"), map[string]string{"schedule": schedule, "prompt": "work"}).Want(http.StatusCreated)
}

func lagOf(profile string) string { return `bulkhead_job_lag_seconds{profile="` + profile + `"}` }

func TestAThousandProfilesHaveFewSeriesEach(t *testing.T) {
	t.Parallel()
	const profiles, workers, forEach, forServer = 1000, 20, 7, 300
	s := e2e.New(t, "")
	s.Args = []string{"--log-level", "warn"}
	s.Start()
	documents := make([]string, profiles)
	for i := range documents {
		documents[i] = fmt.Sprintf("name: p%d\nmodel: {provider: echo, price: {input: 1, output: 1}}\nbudget: {daily_usd: 5}\n", i)
	}
	s.Do(http.MethodPost, "/api/v1/apply", strings.Join(documents, "---\n")).Want(http.StatusOK)
	holds(t, "before any turn", map[string]bool{"a profile has only its cap's series": countSeries(s, `profile="`) == profiles})
	var all sync.WaitGroup
	for worker := range workers {
		all.Go(func() {
			for i := worker; i < profiles; i += workers {
				path := e2e.ProfilePath(fmt.Sprint("p", i), "sessions", fmt.Sprint("s", i), "messages?wait=true")
				if answer, err := s.Try(http.MethodPost, path, map[string]string{"text": "hello"}); err != nil || answer.Status != http.StatusOK {
					t.Errorf("%s: %v %s", path, err, answer.Body)
					return
				}
			}
		})
	}
	all.Wait()
	e2e.Eventually(t, "every turn is counted", func() bool { return s.Metric("bulkhead_turns_total") == profiles })
	own, total := countSeries(s, `profile="`), countSeries(s, "")
	t.Logf("%d series, %d of them with a profile, in %d bytes", total, own, len(exposition(s)))
	if own != profiles*forEach || total-own > forServer {
		t.Errorf("profiles have %d series and the server %d, want %d and at most %d", own, total-own, profiles*forEach, forServer)
	}
}

func TestChangesOfModelAddSeriesOnlyUpToALimit(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, "").Start()
	use := func(name string) {
		s.PutProfile("acme", "model: {provider: echo, name: "+name+"}")
		s.Ask("acme", name, "hello")
	}
	for i := range 12 {
		use(fmt.Sprint("m", i))
	}
	holds(t, "after 12 models", map[string]bool{
		"8 are named and the rest share a label": countSeries(s, "bulkhead_model_tokens_total") == 2*9 && countSeries(s, `model="(other)"`) == 2,
		"no token is lost":                       s.Metric("bulkhead_model_tokens_total") == s.Metric("bulkhead_tokens_total"),
	})
	s.Do(http.MethodDelete, e2e.ProfilePath("acme"), nil).Want(http.StatusNoContent)
	use("fresh")
	holds(t, "a namesake", map[string]bool{"it starts afresh": countSeries(s, `model="`) == 2 && countSeries(s, `model="fresh"`) == 2})
}

func TestJobLagCountsOnlyJobsThatShouldHaveRun(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		s.Start()
		provider := model.Start(t, e2e.Obey)
		for _, name := range []string{"late", "paused"} {
			s.PutProfile(name, keyless(provider))
			addJob(s, name, "in 1s")
			addJob(s, name, "every 1h")
		}
		s.Do(http.MethodPost, e2e.ProfilePath("paused", "pause"), nil)
		s.PutProfile("jobless", echo)
		e2e.Eventually(t, "the lag grows", func() bool { return s.Metric(lagOf("late")) > 0.5 })
		holds(t, "the lag", map[string]bool{"no other profile has one": countSeries(s, "bulkhead_job_lag_seconds") == 1})
		s.SetSecret("late", "KEY", "a-key-0123456789")
		e2e.Eventually(t, "the lag is zero", func() bool { return countSeries(s, lagOf("late")+" 0\n") == 1 })
	})
}

func TestSeriesFollowAProfileAcrossNodes(t *testing.T) {
	t.Parallel()
	holder, other := twoNodes(t, "--lease-ttl", "10m")
	holder.PutProfile("acme", echo+e2e.Midday()+"budget: {daily_tokens: 1000000}")
	holder.Ask("acme", "s", "hello")
	e2e.Eventually(t, "the turn is counted", func() bool { return holder.Metric("bulkhead_turns_total")+other.Metric("bulkhead_turns_total") == 1 })
	if other.Metric("bulkhead_turns_total") == 1 {
		holder, other = other, holder
	}
	holds(t, "the budget", map[string]bool{
		"the holder reports it":                            holder.Metric("bulkhead_budget_used_ratio") > 0,
		"the other node, which sees no spending, does not": countSeries(other, "bulkhead_budget_used_ratio") == 0,
	})

	addJob(other, "acme", "every 1s")
	holder.Signal(syscall.SIGSTOP)
	e2e.Eventually(t, "the other node sees the job fall behind", func() bool { return other.Metric(lagOf("acme")) > 1 })
	holder.Signal(syscall.SIGCONT)
	e2e.Eventually(t, "the job catches up", func() bool { return other.Metric(lagOf("acme")) == 0 })

	other.Do(http.MethodDelete, e2e.ProfilePath("acme"), nil).Want(http.StatusNoContent)
	e2e.Eventually(t, "no node has a series of the deleted profile", func() bool { return countSeries(holder, `"acme"`)+countSeries(other, `"acme"`) == 0 })
}
