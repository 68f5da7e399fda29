package curator

import (
	"net/http"
	"testing"
	"time"

	"bulkhead/curator"
	"bulkhead/internal/e2e"
)

func scheduleCases() cases {
	return cases{
		"an unused skill goes stale, is archived, and comes back when asked for": func(p *profile) {
			p.configure("interval: 1s, min_idle: 1s, stale_after: 1s, review: none")
			p.put("agent", "put-away", "Gone.")
			p.Do(http.MethodDelete, p.path("skills", "put-away"), nil).Want(http.StatusNoContent)
			p.put("agent", "narrow-x", "Rinse twice.")
			for _, stage := range [][2]string{{"stale", "interval: 1s, min_idle: 1s, stale_after: 1s, "}, {"archived", fastAgeing}} {
				p.configure(stage[1] + "review: none")
				p.awaitState(stage[0], "narrow-x")
				p.configure("review: none")
				p.start(nil) // which waits for any run under the earlier settings
				e2e.Has(p.t, p.Use(p.name, "s", "skill_view", args{"name": "narrow-x"}), "Rinse twice.")
				p.wantState("active", "narrow-x")
			}
			e2e.Has(p.t, p.Use(p.name, "s", "skill_view", args{"name": "put-away"}), "is archived")
			same(p.t, "reviews", p.count(isReview), 0)
		},
		"a scheduled run calls the model only for what is new": func(p *profile) {
			p.putPair()
			p.configure("interval: 1s, min_idle: 1s")
			p.model.Await(p.t, isReview)
			p.awaitTicks(2)
			same(p.t, "reviews", p.count(isReview), 1)
			same(p.t, "reports", len(e2e.Items[curator.Curation](p.Do(http.MethodGet, p.path("curator", "runs"), nil))), 1)
			p.put("agent", "narrow-x", "Rinse thrice.")
			e2e.Eventually(p.t, "a second review", func() bool { return p.count(isReview) == 2 })
		},
		"a scheduled run waits until the profile is idle and not paused": func(p *profile) {
			p.putPair()
			asked := time.Now()
			p.Ask(p.name, "s", "hello")
			p.post(nil, "pause")
			p.configure("interval: 1s, min_idle: 2s")
			same(p.t, "a paused profile's next run", p.overview().NextRunAt.IsZero(), true)
			p.post(nil, "resume")
			p.model.Await(p.t, isReview)
			if waited := time.Since(asked); waited < 2*time.Second {
				p.t.Errorf("the review began %v after a turn", waited)
			}
		},
	}
}

// The models answer only once both reviews are waiting, which is after both requests have been answered.
func TestTwoProfilesReviewAtOnceEachWithItsOwnKeyAfterTheRequestHasEnded(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, "").Start()
	pair, ids, releases := []*profile{newProfile(t, s), newProfile(t, s)}, []string{}, []func(){}
	for _, p := range pair {
		p.put("agent", "of-"+p.name, "Mine.")
		p.reviewWith(e2e.Call("skills_list", nil))
		releases, ids = append(releases, p.hold()), append(ids, p.start(nil))
	}
	for i, p := range pair {
		p.model.Await(t, isReview)
		same(t, "the status", p.report(ids[i]).Status, "running")
	}
	for i, p := range pair {
		releases[i]()
		run := p.await(ids[i])
		same(t, "the outcome", run.Status+": "+run.Summary, "done: - of-"+p.name+": For a task.")
		same(t, "calls", len(p.model.Requests()), 2)
		for _, request := range p.model.Requests() {
			same(t, "the key", request.Key, "key-of-"+p.name)
		}
	}
}

func TestAStopOrACrashFailsTheRunAndTheScheduleGoesOn(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, "")
	s.Env = append(s.Env, "BULKHEAD_DRAIN_TIMEOUT=1s")
	p, timed := newProfile(t, s.Start()), newProfile(t, s)
	p.configure("review: apply")
	p.putPair()
	timed.put("agent", "narrow-x", "Rinse twice.")
	timed.configure("interval: 1s, min_idle: 1s, review: none")
	p.reviewWith(merge()...)
	release := p.hold()
	for i, end := range []func(){s.Kill, s.Stop} {
		id := p.start(nil)
		e2e.Eventually(t, "the review waits", func() bool { return p.count(isReview) > i })
		next := p.overview().NextRunAt
		end()
		s.Start()
		p.Client, timed.Client = s.Client, s.Client
		run := p.report(id)
		same(t, "the outcome", run.Status+" "+run.Code, "failed interrupted")
		same(t, "the next run", p.overview().NextRunAt, next)
		p.wantState("active", "narrow-x")
	}
	timed.awaitTicks(1)
	release()

	// With no server, a command carries the review itself.
	s.Stop()
	result := s.CLI("", "curator", "run", p.name)
	e2e.Has(t, result.Stdout+result.Stderr, "Merge `narrow-x` into `broad-y`", "+Wash well. Rinse twice.", "bulkhead curator undo "+p.name)
}
