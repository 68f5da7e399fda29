// Package jobs tests the real server's scheduled jobs.
package jobs

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"bulkhead/internal/cron"
	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
	"bulkhead/internal/ids"
	"bulkhead/internal/llm"
)

func TestMain(m *testing.M) { os.Exit(e2e.Run(m)) }

// People and chats.
const (
	owner       = 1
	member      = 2
	otherMember = 3
	guest       = 4
	group       = -100

	everyRole = "owners: [1], members: [2, 3], guests: [4]"
	yearly    = "every 365d" // never, as far as a test can tell
)

type (
	cases  map[string]func(t *testing.T, p *profile)
	fields = map[string]any
)

// each runs the cases at once, since they mostly wait, on one server for each database.
func each(t *testing.T, all cases) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		s.Start()
		var running sync.WaitGroup
		for name, test := range all {
			running.Go(func() { t.Run(name, func(t *testing.T) { test(t, newProfile(t, s)) }) })
		}
		running.Wait()
	})
}

// profile has a model of its own.
type profile struct {
	*e2e.Client
	t        *testing.T
	server   *e2e.Server
	name     string
	model    *model.Server
	telegram *telegram.Server
	released chan struct{}
	release  func() // lets the model answer the prompts that start with "slow"
}

func newProfile(t *testing.T, s *e2e.Server) *profile {
	p := &profile{t: t, server: s, name: "p" + ids.New(), released: make(chan struct{})}
	p.release = sync.OnceFunc(func() { close(p.released) })
	p.model = model.Start(t, p.respond)
	p.reconnect()
	p.put("")
	// Before the fakes give up their ports, which another test may get.
	t.Cleanup(func() { _, _ = p.Try(http.MethodDelete, p.path(), nil) })
	return p
}

func (p *profile) reconnect() { p.Client = e2e.NewClient(p.t, p.server.URL, e2e.AdminToken) }

// as returns the profile as a client with a new token sees it, and that token's id.
func (p *profile) as(role string) (*profile, string) {
	other := *p
	client, id := p.Issue(role, p.name)
	other.Client = client
	return &other, id
}

func (p *profile) respond(r model.Request) model.Answer {
	verb, rest, _ := strings.Cut(r.LastUser(), " ")
	switch {
	case r.LastMessage().Role == llm.Tool:
	case verb == "say":
		return model.Answer{Text: rest}
	case verb == "fail":
		return model.Answer{Status: http.StatusBadRequest, Body: `{"error":{"message":"the account is closed"}}`}
	case verb == "slow":
		select {
		case <-p.released:
		case <-r.Context.Done():
		}
	}
	return e2e.Obey(r)
}

func (p *profile) put(settings string) {
	p.t.Helper()
	p.PutProfile(p.name, e2e.ModelAt(p.model)+settings)
}

// putBot gives the profile a bot that has no token yet, unless addBot came first.
func (p *profile) putBot(audience, settings string) {
	p.t.Helper()
	if p.telegram == nil {
		p.telegram = telegram.Start(p.t)
		p.t.Cleanup(func() { _, _ = p.Try(http.MethodDelete, p.path(), nil) })
	}
	p.put(fmt.Sprintf("channels: {telegram: {api_url: %q, pace: false, require_mention: false, %s}}\n%s", p.telegram.URL, audience, settings))
}

func (p *profile) giveToken() *telegram.Bot {
	p.t.Helper()
	token := "100:" + p.name
	bot := p.telegram.AddBot(token)
	for _, chat := range []int64{owner, member, group} {
		bot.AddChat(chat)
	}
	p.SetSecret(p.name, "TELEGRAM_BOT_TOKEN", token)
	return bot
}

func (p *profile) addBot(settings string) *telegram.Bot {
	p.t.Helper()
	p.putBot(everyRole, settings)
	return p.giveToken()
}

// tell writes to a bot that owes nothing, and returns the answer, which must hold each of the parts.
func (p *profile) tell(bot *telegram.Bot, m telegram.Message, parts ...string) string {
	p.t.Helper()
	before := len(bot.Sent())
	bot.Queue(m)
	return e2e.Has(p.t, bot.AwaitSent(before + 1)[before].Text, parts...)
}

func (p *profile) path(rest ...string) string { return e2e.ProfilePath(p.name, rest...) }

func (p *profile) post(body fields) e2e.Response {
	p.t.Helper()
	return p.Do(http.MethodPost, p.path("jobs"), body)
}

func (p *profile) create(body fields) cron.Job {
	p.t.Helper()
	return e2e.Decode[cron.Job](p.post(body).Want(http.StatusCreated))
}

func (p *profile) act(id, action string) e2e.Response {
	p.t.Helper()
	return p.Do(http.MethodPost, p.path("jobs", id, action), nil)
}

func (p *profile) patch(id string, body fields) e2e.Response {
	p.t.Helper()
	return p.Do(http.MethodPatch, p.path("jobs", id), body)
}

func (p *profile) job(id string) cron.Job {
	p.t.Helper()
	return e2e.Decode[cron.Job](p.Do(http.MethodGet, p.path("jobs", id), nil).Want(http.StatusOK))
}

func (p *profile) jobs() []cron.Job {
	p.t.Helper()
	return e2e.Items[cron.Job](p.Do(http.MethodGet, p.path("jobs"), nil))
}

// runs returns a job's records, the oldest first.
func (p *profile) runs(id string) []cron.JobRun {
	p.t.Helper()
	all := e2e.Items[cron.JobRun](p.Do(http.MethodGet, p.path("jobs", id, "runs"), nil))
	slices.Reverse(all)
	return all
}

// await returns a job's records once the first n have ended.
func (p *profile) await(id string, n int) (all []cron.JobRun) {
	p.t.Helper()
	e2e.Eventually(p.t, fmt.Sprintf("%s has %d records", id, n), func() bool {
		all = p.runs(id)
		return len(all) >= n && !slices.ContainsFunc(all[:n], func(run cron.JobRun) bool { return run.Status == cron.Running })
	})
	return all
}

// run runs a job to its end, which must have the status.
func (p *profile) run(id, status string) cron.JobRun {
	p.t.Helper()
	run := e2e.Decode[cron.JobRun](p.act(id, "run").Want(http.StatusAccepted))
	e2e.Eventually(p.t, "the run ends", func() bool {
		run = e2e.Decode[cron.JobRun](p.Do(http.MethodGet, p.path("jobs", id, "runs", run.ID), nil).Want(http.StatusOK))
		return run.Status != cron.Running
	})
	if run.Status != status {
		p.t.Fatalf("want a run that has %s: %+v", status, run)
	}
	return run
}

// calls returns the model's requests for a prompt.
func (p *profile) calls(prompt string) []model.Request {
	return slices.DeleteFunc(p.model.Requests(), func(r model.Request) bool { return r.LastUser() != prompt })
}

func (p *profile) awaitCalls(prompt string, n int) model.Request {
	p.t.Helper()
	e2e.Eventually(p.t, fmt.Sprintf("the model has %d calls of %q", n, prompt), func() bool { return len(p.calls(prompt)) >= n })
	return p.calls(prompt)[n-1]
}

func (p *profile) deliveries() int {
	p.t.Helper()
	return len(e2e.Items[struct{}](p.Do(http.MethodGet, p.path("deliveries"), nil)))
}

func (p *profile) use(args e2e.Args, parts ...string) string {
	p.t.Helper()
	return e2e.Has(p.t, p.Use(p.name, "s", "cronjob", args), parts...)
}

func order(args e2e.Args) string { return e2e.Order(e2e.Call("cronjob", args)) }

// backdate makes a job as old as if the server had been down for that long.
func backdate(s *e2e.Server, job cron.Job, by time.Duration) {
	s.Execute(`UPDATE jobs SET next_at = next_at - $1, anchor = anchor - $1 WHERE id = $2`, by.Microseconds(), job.ID)
}
