// Package conformance holds every chat platform to one behaviour. Each case is written once,
// against a driver, and runs on the real server with each platform's fake.
package conformance

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
)

func TestMain(m *testing.M) { os.Exit(e2e.Run(m)) }

type behaviour struct {
	title    string
	run      func(*scene)
	everyWay bool // the way in matters, and not only the platform
}

// play runs all cases at once on one server, since they mostly wait. Those that call crash share one kill.
func play(t *testing.T, s *e2e.Server, behaviours []behaviour, crashes bool) {
	s.Start()
	o := &outage{down: make(chan struct{}), up: make(chan struct{})}
	var all sync.WaitGroup
	var ids atomic.Int64
	for _, b := range behaviours {
		for _, w := range ways() {
			if w.second && !b.everyWay {
				continue
			}
			part := o.join()
			all.Go(func() {
				defer part.leave()
				t.Run(b.title+"/"+w.name, func(t *testing.T) {
					c := newScene(t, s, w, 100+int(ids.Add(1)))
					c.part = part
					b.run(c)
				})
			})
		}
	}
	defer all.Wait()
	if crashes {
		o.run(s)
	}
}

// scene is one profile with a bot and a model of its own.
type scene struct {
	*e2e.Client
	driver
	way
	t       *testing.T
	server  *e2e.Server
	part    *part
	profile string
	model   *model.Server
	script  chan model.Answer // what the model says next; without one it obeys
	goOn    chan struct{}     // closed to let the model answer what ends in "slow"
}

func newScene(t *testing.T, s *e2e.Server, w way, id int) *scene {
	c := &scene{
		Client: e2e.NewClient(t, s.URL, e2e.AdminToken), driver: w.start(t, id), way: w, t: t, server: s,
		profile: fmt.Sprint("p", id), script: make(chan model.Answer, 8), goOn: make(chan struct{}),
	}
	c.model = model.Start(t, c.respond)
	c.configure("")
	t.Cleanup(func() { // before the fakes give up their ports
		_, _ = c.Try(http.MethodDelete, c.path(), nil) // the server may be gone
	})
	for name, value := range c.secrets() {
		c.SetSecret(c.profile, name, value)
	}
	c.follow(c.hookURL())
	c.awaitState("connected")
	return c
}

func (c *scene) respond(r model.Request) model.Answer {
	if strings.HasSuffix(r.LastUser(), "slow") {
		select {
		case <-c.goOn:
		case <-r.Context.Done():
		}
	}
	select {
	case answer := <-c.script:
		return answer
	default:
		return e2e.Obey(r)
	}
}

func (c *scene) path(rest ...string) string { return e2e.ProfilePath(c.profile, rest...) }

func (c *scene) hookURL() string { return c.URL + "/hooks/" + c.profile + "/" + c.platform }

// configure takes settings of the channel, each followed by a comma, and more lines for the top level.
func (c *scene) configure(settings string, more ...string) {
	c.t.Helper()
	c.PutProfile(c.profile, e2e.ModelAt(c.model)+"sandbox: none\nchannels: {"+channelOf(c.way, c.driver, settings)+"}\n"+strings.Join(more, "\n"))
}

func channelOf(w way, d driver, settings string) string {
	for _, key := range []string{"streaming:", "pace:"} { // a busy machine would show frames, and pacing takes time
		if !strings.Contains(settings, key) {
			settings += " " + key + " false,"
		}
	}
	return fmt.Sprintf("%s: {%s %s, owners: [%q], members: [%q, %q], guests: [%q]}",
		w.platform, settings, d.settings(), d.userID(owner), d.userID(member), d.userID(otherBot), d.userID(guest))
}

func (c *scene) say(from person, in place, text string) receipt {
	return c.write(letter{from: from, in: in, text: text})
}

func (c *scene) order(from person, in place, line string) receipt {
	return c.command(letter{from: from, in: in, text: line})
}

// stream has the model's next answer wait after its first chunk, until finish.
func (c *scene) stream(chunks ...string) (next, finish func()) {
	pause := make(chan struct{}, len(chunks))
	c.script <- model.Answer{Chunks: chunks, Pause: pause}
	return func() { pause <- struct{}{} }, func() { close(pause) }
}

// await looks seldom, since all scenes do so at once.
func (c *scene) await(what string, holds func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(e2e.Patience); !holds(); time.Sleep(40 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatalf("gave up waiting for %s; the bot shows %.3000s", what, fmt.Sprintf("%+v", c.messages()))
		}
	}
}

func (c *scene) awaitState(state string) (reason string) {
	c.t.Helper()
	c.await("the channel to be "+state, func() bool {
		channel := c.Status(c.profile).Channels[c.platform]
		reason = channel.Reason
		return channel.State == state
	})
	return reason
}

func (c *scene) shownIn(in place) []shown {
	return slices.DeleteFunc(c.messages(), func(m shown) bool { return m.In != in })
}

// sees waits for a message there that holds the text, and returns the last such.
func (c *scene) sees(in place, text string) (found shown) {
	c.t.Helper()
	c.await(fmt.Sprintf("%q in %+v", text, in), func() bool {
		for _, m := range c.shownIn(in) {
			if strings.Contains(m.Text, text) {
				found = m
			}
		}
		return found.ID != ""
	})
	return found
}

// settle waits until nothing is left to take, answer or send.
func (c *scene) settle() {
	c.t.Helper()
	c.awaitTaken()
	c.await("the profile to be idle", func() bool {
		status := c.Status(c.profile)
		return status.Queued+status.Running == 0 && !slices.ContainsFunc(c.deliveries(), func(d delivery) bool { return d.State == "pending" || d.State == "streaming" })
	})
	if owed := c.owed(); len(owed) > 0 {
		c.t.Errorf("these commands are left without an answer: %q", owed)
	}
}

// endsWith settles, and wants the place to have one message for each text, which holds it.
func (c *scene) endsWith(in place, parts ...string) []shown {
	c.t.Helper()
	c.settle()
	all := c.shownIn(in)
	if !slices.EqualFunc(texts(all), parts, strings.Contains) {
		c.t.Fatalf("%+v ends with %.300q, want %.300q", in, texts(all), parts)
	}
	return all
}

func texts(all []shown) []string { return mapped(all, func(m shown) string { return m.Text }) }

// request waits for the first model call whose last message from a person holds the text.
func (c *scene) request(text string) model.Request {
	c.t.Helper()
	return c.model.Await(c.t, func(r model.Request) bool { return strings.Contains(r.LastUser(), text) })
}

func (c *scene) wantModelCalls(want int) {
	c.t.Helper()
	if got := len(c.model.Requests()); got != want {
		c.t.Errorf("the model was called %d times, want %d", got, want)
	}
}

func (c *scene) wantReply(m shown, to receipt) {
	c.t.Helper()
	if c.showsReplies && m.ReplyTo != to.id {
		c.t.Errorf("%q answers %q, want %q", m.Text, m.ReplyTo, to.id)
	}
}

type delivery struct {
	State        string
	MayDuplicate bool   `json:"may_duplicate"`
	NotBefore    string `json:"not_before"`
}

// deliveries are newest first.
func (c *scene) deliveries() []delivery {
	c.t.Helper()
	return e2e.Items[delivery](c.Do(http.MethodGet, c.path("deliveries"), nil))
}

func (c *scene) wantDeliveries(want ...delivery) {
	c.t.Helper()
	if got := c.deliveries(); !slices.Equal(got, want) {
		c.t.Errorf("the deliveries are %+v, want %+v", got, want)
	}
}
