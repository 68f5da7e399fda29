package nodes_test

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
	"bulkhead/internal/llm"
	"bulkhead/internal/store/storetest"
)

func TestMain(m *testing.M) { os.Exit(e2e.Run(m)) }

// A lease that no test waits out, and one that tests do.
const (
	longLease  = "10m"
	shortLease = "5s"
)

const owner = 1001

// fleet is the nodes of one database, with a model that repeats what it is told unless a test holds it up.
// It obeys an e2e.Order, whose first step is held up under the name "call".
type fleet struct {
	t        *testing.T
	database string
	lease    string
	model    *model.Server
	telegram *telegram.Server
	stalls   sync.Map // by a message's text: what its next answer pauses on, after its first word
}

type node struct {
	*e2e.Server
	name string
}

func newFleet(t *testing.T, lease string) *fleet {
	t.Parallel()
	f := &fleet{t: t, database: storetest.Postgres(t), lease: lease, telegram: telegram.Start(t)}
	f.model = model.Start(t, func(req model.Request) model.Answer {
		if strings.HasPrefix(req.LastUser(), "call ") {
			answer := e2e.Obey(req)
			if pause, stalled := f.stalls.LoadAndDelete("call"); stalled {
				answer.Text, answer.Pause = "calling", pause.(chan struct{})
			}
			return answer
		}
		if req.LastUser() == "expensive" {
			return model.Answer{Text: "re: expensive", Usage: llm.Usage{Input: 100_001, Output: 1}}
		}
		if pause, stalled := f.stalls.LoadAndDelete(req.LastUser()); stalled {
			return model.Answer{Chunks: []string{"re: ", req.LastUser()}, Pause: pause.(chan struct{})}
		}
		return model.Answer{Chunks: []string{"re: ", req.LastUser()}}
	})
	return f
}

// stall holds up the next answer to a text until release is called.
func (f *fleet) stall(text string) (release func()) {
	pause := make(chan struct{})
	f.stalls.Store(text, pause)
	release = sync.OnceFunc(func() { close(pause) })
	f.t.Cleanup(release)
	return release
}

func (f *fleet) awaitAsked(text string) {
	f.t.Helper()
	f.model.Await(f.t, func(req model.Request) bool { return req.LastUser() == text })
}

func (f *fleet) prepare(name string) node {
	s := e2e.New(f.t, f.database)
	s.Args = []string{"--node", name, "--lease-ttl", f.lease, "--drain-timeout", "2s"}
	return node{s, name}
}

func (f *fleet) start(name string) node {
	n := f.prepare(name)
	n.Start()
	return n
}

// addBot makes a profile with a model key and a bot that polls.
func (f *fleet) addBot(at node, profile string, id int) *telegram.Bot {
	token := fmt.Sprintf("%d:token-of-%s", id, profile)
	bot := f.telegram.AddBot(token)
	at.PutProfile(profile, e2e.ModelAt(f.model)+fmt.Sprintf("channels: {telegram: {api_url: %q, pace: false, streaming: false, owners: [%d]}}", f.telegram.URL, owner))
	at.SetSecret(profile, "TELEGRAM_BOT_TOKEN", token)
	bot.AwaitPolling(true)
	return bot
}

type listed struct {
	Name, State string
	Profiles    []string
}

func (n node) list() []listed {
	return e2e.Items[listed](n.Do(http.MethodGet, "/api/v1/nodes", nil).Want(http.StatusOK))
}

// roles returns the one of two nodes that holds a profile, and the other.
func roles(t *testing.T, profile string, a, b node) (holder, other node) {
	t.Helper()
	for _, n := range a.list() {
		if slices.Contains(n.Profiles, profile) && n.Name == a.name {
			return a, b
		} else if slices.Contains(n.Profiles, profile) {
			return b, a
		}
	}
	t.Fatalf("nobody holds %s", profile)
	return a, b
}

func texts(bot *telegram.Bot) (all []string) {
	for _, sent := range bot.Sent() {
		all = append(all, sent.Text)
	}
	return all
}

func (f *fleet) databaseName() string {
	name, _, _ := strings.Cut(strings.TrimPrefix(f.database, "postgres:///"), "?")
	return name
}

// cutOff takes the database away from the nodes until back is called.
func (f *fleet) cutOff() (back func()) {
	storetest.Administer(f.t, `ALTER DATABASE `+f.databaseName()+` ALLOW_CONNECTIONS false`)
	storetest.Administer(f.t, `SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '`+f.databaseName()+`'`)
	return func() { storetest.Administer(f.t, `ALTER DATABASE `+f.databaseName()+` ALLOW_CONNECTIONS true`) }
}
