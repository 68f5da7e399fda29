// Package curator tests the upkeep of skills, and learning, through the real binary.
package curator

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
	"bulkhead/internal/ids"
	"bulkhead/internal/llm"
)

func TestMain(m *testing.M) { os.Exit(e2e.Run(m)) }

type args = e2e.Args

type cases map[string]func(*profile)

// TestCurator gives each case a profile of its own. They all run at once, since most of their time is waiting.
func TestCurator(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		s.Start()
		var all sync.WaitGroup
		for _, group := range []cases{lossCases(), changeCases(), partCases(), scheduleCases()} {
			for name, test := range group {
				all.Go(func() { t.Run(name, func(t *testing.T) { test(newProfile(t, s)) }) })
			}
		}
		all.Wait()
	})
}

type script func(model.Request) model.Answer

// profile has a model that answers reviews by a script, and obeys in any other run.
type profile struct {
	*e2e.Client
	t        *testing.T
	server   *e2e.Server
	name     string
	model    *model.Server
	script   atomic.Pointer[script]
	channels string
}

func newProfile(t *testing.T, s *e2e.Server) *profile {
	p := &profile{Client: e2e.NewClient(t, s.URL, s.Token), t: t, server: s, name: ids.New()}
	p.reviewWith()
	p.model = model.Start(t, func(r model.Request) model.Answer {
		if isReview(r) || isLesson(r) {
			return (*p.script.Load())(r)
		}
		return e2e.Obey(r)
	})
	p.configure("")
	t.Cleanup(func() { _, _ = p.Try(http.MethodDelete, p.path(), nil) }) // before its fakes go
	p.SetSecret(p.name, "KEY", "key-of-"+p.name)
	return p
}

func isReview(r model.Request) bool { return strings.Contains(r.System, "the curator of") }
func isLesson(r model.Request) bool { return strings.Contains(r.System, "looking back") }

func (p *profile) configure(curator string, more ...string) {
	p.t.Helper()
	p.PutProfile(p.name, fmt.Sprintf("model: {provider: openai-compatible, name: test, base_url: %q, api_key_secret: KEY}\ncurator: {%s}\n%s\n%s",
		p.model.URL, curator, p.channels, strings.Join(more, "\n")))
}

const owner, member = 1, 2

// addBot must be followed by configure.
func (p *profile) addBot() *telegram.Bot {
	chat, token := telegram.Start(p.t), fmt.Sprintf("%d:token-of-%s", time.Now().UnixMicro(), p.name)
	p.t.Cleanup(func() { _, _ = p.Try(http.MethodDelete, p.path(), nil) })
	p.channels = fmt.Sprintf("channels: {telegram: {api_url: %q, pace: false, require_mention: false, owners: [%d], members: [%d]}}", chat.URL, owner, member)
	p.SetSecret(p.name, "TELEGRAM_BOT_TOKEN", token)
	bot := chat.AddBot(token)
	bot.AddChat(owner)
	return bot
}

func (p *profile) path(rest ...string) string { return e2e.ProfilePath(p.name, rest...) }

func (p *profile) post(body any, rest ...string) e2e.Response {
	p.t.Helper()
	return p.Do(http.MethodPost, p.path(rest...), body)
}

// reviewWith has each review make these calls in one step, and then report their results.
func (p *profile) reviewWith(calls ...llm.Call) { p.script.Store(new(making(calls...))) }

func making(calls ...llm.Call) script {
	return func(r model.Request) model.Answer {
		if r.LastMessage().Role == llm.Tool {
			return e2e.Obey(r)
		} else if len(calls) == 0 {
			return model.Answer{Text: "Nothing to change."}
		}
		return model.Answer{Calls: append([]llm.Call{}, calls...)}
	}
}

// hold keeps reviews waiting for their model until it is released.
func (p *profile) hold() (release func()) {
	gate, inner := make(chan struct{}), *p.script.Load()
	p.script.Store(new(script(func(r model.Request) model.Answer {
		select {
		case <-gate:
		case <-r.Context.Done():
		}
		return inner(r)
	})))
	return func() { close(gate) }
}

func (p *profile) count(match func(model.Request) bool) (n int) {
	for _, r := range p.model.Requests() {
		if match(r) && r.LastMessage().Role != llm.Tool {
			n++
		}
	}
	return n
}
