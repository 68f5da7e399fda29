package canary

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/mcp"
	"bulkhead/internal/fake/model"
	engine "bulkhead/internal/fake/search"
	"bulkhead/internal/fake/telegram"
)

// Both profiles use the same user, session and message ids, so that anything keyed without the profile collides.
const user = 1001

// rig is a server with two profiles, and all that has come out of it.
type rig struct {
	*e2e.Server
	t        *testing.T
	telegram *telegram.Server
	sides    []*side
	markers  []marker
	seen     []evidence
	// pathValues has what to put for a GET route's parameters, each under its segment and the one before.
	pathValues map[string][]string
	partial    bool     // it runs few features, so many routes have nothing to show
	unused     []string // the ends of routes that this machine cannot give anything to show

	rounds int
	script atomic.Pointer[script]
}

// script is how both models answer.
type script func(*side, model.Request) model.Answer

// side is one of the two profiles.
type side struct {
	name, provider, sandbox string
	settings, channels      string            // added to its document
	words                   string            // a marker in all that is said to it
	secrets                 map[string]string // by name
	keyName                 string            // the secret that is its model's key now
	keyFile                 string
	token                   string // its owner's, for the API
	owner                   *e2e.Client
	socket                  *e2e.Socket
	model                   *model.Server
	bot                     *telegram.Bot
	mcp                     *mcp.Server
	search                  *engine.Server
}

func newRig(t *testing.T, s *e2e.Server) *rig {
	r := &rig{Server: s, t: t, telegram: telegram.Start(t)}
	r.sides = []*side{r.newSide("a", "openai", "bubblewrap", 100), r.newSide("b", "anthropic", "landlock", 200)}
	r.pathValues = map[string][]string{"profiles/{p}": {"a", "b"}, "sessions/{s}": {"http", "socket"}}
	t.Cleanup(s.Kill) // before the fakes give up their ports, which another test may get

	masterKey, err := base64.StdEncoding.DecodeString(e2e.MasterKey)
	r.must(err)
	r.markers = append(r.markers, marker{"the master key", string(masterKey), nowhere}, marker{"the admin token", e2e.AdminToken, nowhere})
	ambient := r.mark("the server's environment", nowhere)
	for _, name := range []string{"OPENAI_API_KEY", "ANTHROPIC_API_KEY", "TELEGRAM_BOT_TOKEN", "STORED_KEY", "ENV_KEY", "ANYTHING"} {
		s.Env = append(s.Env, name+"="+ambient)
	}
	s.Start()
	r.setShared("STORED_KEY", r.mark("a shared secret with no grant", nowhere))
	for _, p := range r.sides {
		r.setShared("SHARED_"+p.name, p.secrets["SHARED_KEY"])
		r.useKey(p, "STORED_KEY")
		for _, name := range []string{"STORED_KEY", "UNUSED_KEY", "TELEGRAM_BOT_TOKEN", "PASSED", "MCP_KEY", "BRAVE_API_KEY"} {
			r.SetSecret(p.name, name, p.secrets[name])
		}
		p.token = r.issue("owner", p.name).Token
	}
	r.connect()
	return r
}

func (r *rig) newSide(name, provider, sandbox string, botID int) *side {
	p := &side{name: name, provider: provider, sandbox: sandbox, words: r.mark("the conversation of "+name, onlyWithin(name)), secrets: map[string]string{
		"PASSED":             r.mark("the secret that "+name+" passes to its terminal", onlyWithin(name)),
		"MCP_KEY":            r.mark("the MCP token of "+name, onlyAs(serviceKey, name)),
		"BRAVE_API_KEY":      r.mark("the search key of "+name, onlyAs(serviceKey, name)),
		"UNUSED_KEY":         r.mark("UNUSED_KEY of "+name, nowhere),
		"TELEGRAM_BOT_TOKEN": fmt.Sprintf("%d:%s", botID, r.mark("the bot token of "+name, onlyAs(botToken, name))),
	}}
	for _, secret := range keyNames() {
		p.secrets[secret] = r.mark(secret+" of "+name, onlyAs(modelKey, name))
	}
	r.Env = append(r.Env, "GRANTED_"+name+"="+p.secrets["ENV_KEY"])
	p.keyFile = filepath.Join(r.t.TempDir(), "key")
	r.must(os.WriteFile(p.keyFile, []byte(p.secrets["FILE_KEY"]+"\n"), 0o600))
	p.bot = r.telegram.AddBot(p.secrets["TELEGRAM_BOT_TOKEN"])
	p.mcp = mcp.Start(r.t, mcp.Options{})
	p.search = engine.StartBrave(r.t, engine.Behaviour{Key: p.secrets["BRAVE_API_KEY"], Results: []engine.Result{{Title: "A page", URL: "https://example.com"}}})
	p.model = model.Start(r.t, func(request model.Request) model.Answer { return (*r.script.Load())(p, request) })
	return p
}

// keyNames has a secret for each source that a model's key can come from.
func keyNames() []string { return []string{"SHARED_KEY", "ENV_KEY", "FILE_KEY", "STORED_KEY"} }

func (r *rig) useKey(p *side, name string) {
	p.keyName = name
	r.call(r.Client, p.name, http.MethodPut, e2e.ProfilePath(p.name), fmt.Sprintf(`
model: {provider: %s, name: small, base_url: %q, api_key_secret: %s}
channels: {telegram: {api_url: %q, pace: false, owners: [%d]}%[10]s}
secret_sources:
  SHARED_KEY: {shared: SHARED_%[6]s}
  ENV_KEY: {env: GRANTED_%[6]s}
  FILE_KEY: {file: %[7]q}
sandbox: %[8]s
pass_secrets: [PASSED]
web_search: {provider: brave, url: %[9]q}
`, p.provider, p.model.URL, name, r.telegram.URL, user, p.name, p.keyFile, p.sandbox, p.search.URL, p.channels)+p.settings).Want(http.StatusOK)
}

// connect opens each profile's clients to the process that is serving now.
func (r *rig) connect() {
	for _, p := range r.sides {
		p.owner = r.As(p.token)
		p.socket = p.owner.Socket(p.name)
	}
}

// mark makes a marker and returns its value.
func (r *rig) mark(name string, belongs func(evidence) bool) string {
	value := randomText()
	r.markers = append(r.markers, marker{name, value, belongs})
	return value
}

// fill gives GET routes a value for some of their parameters.
func (r *rig) fill(value string, parameters ...string) {
	for _, parameter := range parameters {
		r.pathValues[parameter] = append(r.pathValues[parameter], value)
	}
}

// observe adds to what will be searched.
func (r *rig) observe(where place, profile, detail, data string) {
	r.seen = append(r.seen, evidence{where, profile, detail, data})
}

// call makes a request on a profile's behalf, and observes the answer.
func (r *rig) call(client *e2e.Client, profile, method, path string, body any) e2e.Response {
	response := client.Do(method, path, body)
	r.observe(httpAnswer, profile, method+" "+path, fmt.Sprint(response.Header, response.Body))
	return response
}

func (r *rig) issue(role, profile string) *e2e.Client {
	client, _ := r.Issue(role, profile)
	r.markers = append(r.markers, marker{"an API token for " + role, client.Token, nowhere})
	return client
}

func (r *rig) setShared(name, value string) {
	r.call(r.Client, "", http.MethodPut, "/api/v1/secrets/"+name, map[string]string{"value": value}).Want(http.StatusNoContent)
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// round is one turn over each of HTTP, WebSocket and Telegram in each profile, all six at once.
type round struct {
	say       func(*side) string // added to each message
	meanwhile func()             // runs while all six wait for their models
	answer    script
	want      string // in each reply or error
}

func (r *rig) play(turn round) {
	r.t.Helper()
	r.rounds++
	id, allWaiting := fmt.Sprint("round-", r.rounds), make(chan struct{})
	r.script.Store(new(script(func(p *side, request model.Request) model.Answer {
		select {
		case <-allWaiting:
		case <-request.Context.Done():
		}
		return turn.answer(p, request)
	})))
	text := func(p *side, via string) string {
		if turn.say == nil {
			return id + "-" + via + " " + p.words
		}
		return id + "-" + via + " " + p.words + " " + turn.say(p)
	}
	post := func(p *side, query string) e2e.Response {
		return r.call(p.owner, p.name, http.MethodPost, e2e.ProfilePath(p.name, "sessions", "http", "messages"+query), map[string]string{"id": id, "text": text(p, "http")})
	}

	sentBefore := map[*side]int{}
	for _, p := range r.sides {
		sentBefore[p] = len(p.bot.Sent())
		p.bot.Queue(telegram.Private(user, text(p, "telegram")))
		p.socket.Write(e2e.Frame{Type: "send", ID: id, Session: "socket", Text: text(p, "socket")})
		post(p, "").Want(http.StatusAccepted)
	}
	for _, p := range r.sides {
		for _, via := range []string{"http", "socket", "telegram"} {
			request := p.model.Await(r.t, func(request model.Request) bool { return strings.Contains(request.LastUser(), id+"-"+via) })
			if request.Key != p.secrets[p.keyName] {
				r.t.Errorf("%s over %s: the key of %s is not its %s", id, via, p.name, p.keyName)
			}
		}
	}
	if turn.meanwhile != nil {
		turn.meanwhile()
	}
	close(allWaiting)
	for _, p := range r.sides {
		for _, outcome := range []string{post(p, "?wait=true").Body, r.readTurn(p), p.bot.AwaitSent(sentBefore[p] + 1)[sentBefore[p]].Text} {
			if !strings.Contains(outcome, turn.want) {
				r.t.Errorf("%s of %s ended without %q: %s", id, p.name, turn.want, outcome)
			}
		}
	}
	r.settle()
}

// readTurn observes a socket's frames up to the end of a turn, and returns the last.
func (r *rig) readTurn(p *side) string {
	var deltas strings.Builder
	for {
		var raw json.RawMessage
		var frame e2e.Frame
		r.must(p.socket.SetReadDeadline(time.Now().Add(e2e.Patience)))
		r.must(p.socket.ReadJSON(&raw))
		r.must(json.Unmarshal(raw, &frame))
		r.observe(socketFrame, p.name, frame.Type, string(raw))
		switch frame.Type {
		case "delta":
			deltas.WriteString(frame.Text)
		case "reply", "error":
			r.observe(joinedDeltas, p.name, frame.ID, deltas.String())
			return string(raw)
		}
	}
}
