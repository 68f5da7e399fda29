// Package discord is a strict stand-in for Discord's REST API, gateway and file server, for tests.
//
//	server := discord.Start(t)
//	bot := server.AddBot(discord.Token("100", "key")) // point api_url at server.URL
//	bot.Write(discord.Direct("1001", "hello"))
//	reply := bot.AwaitMessages(discord.DM("1001"), 1)[0]
//
// Breaking a rule that a correct client never breaks fails the test. With BULKHEAD_TEST_SPECS set,
// so does a request that Discord's OpenAPI document does not allow.
package discord

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"

	"bulkhead/internal/fake"
)

const (
	apiPath = "/api/v10"
)

// Object is a JSON object.
type Object = map[string]any

// Server serves any number of bots until its test ends.
type Server struct {
	URL string // the value for api_url

	t      testing.TB
	origin string
	client *http.Client
	ending chan struct{}
	open   sync.WaitGroup // sockets

	mu      sync.Mutex // guards the bots too
	changes fake.Changes
	lastID  int64
	bots    map[string]*Bot // by id
	tokens  map[string]*Bot
	sockets map[*socket]bool
	files   map[string][]byte // by attachment id
	signed  int               // the number in file URLs that are still good

}

// Start serves on loopback.
func Start(t testing.TB) *Server {
	s := &Server{
		t: t, ending: make(chan struct{}), lastID: 1_400_000_000_000_000_000,
		bots: map[string]*Bot{}, tokens: map[string]*Bot{}, sockets: map[*socket]bool{}, files: map[string][]byte{},
	}
	mux := http.NewServeMux()
	s.addRoutes(mux)
	mux.HandleFunc("GET /socket/{bot}/{kind}", s.serveSocket)
	mux.HandleFunc("GET /attachments/{id}", s.serveFile)
	server := fake.Serve(t, mux)
	s.origin = server.URL
	s.URL, s.client = s.origin+apiPath, server.Client()
	t.Cleanup(func() {
		close(s.ending)
		server.Close()
		s.update(func() {
			for c := range s.sockets {
				_ = c.conn.Close()
			}
		})
		s.open.Wait()
	})
	return s
}

// Token makes a token of the usual form for the bot with that id.
func Token(id, key string) string {
	return base64.RawStdEncoding.EncodeToString([]byte(id)) + ".GtTest." + key
}

// Bot is one account. Its methods are safe for concurrent use, but those that wait belong on the test's goroutine.
type Bot struct {
	ID, Application, Username string
	PublicKey                 string // the value for public_key

	*Server
	key ed25519.PrivateKey

	channels     map[string]Object
	messages     []*Sent                 // the bot's, deleted ones too
	written      map[string]Message      // people's, by id
	interactions map[string]*Interaction // by token
	menu         []Command

	calls     []Call
	intercept func(Call) *Fault
	quota     quota

	gateway  Gateway
	session  *session
	attempts []Attempt
	beats    int
}

// AddBot makes the token valid. Tokens from Token with one id share a Bot; any other text makes a new one.
func (s *Server) AddBot(token string) (b *Bot) {
	s.update(func() {
		head, _, _ := strings.Cut(token, ".")
		decoded, _ := base64.RawStdEncoding.DecodeString(head)
		id := string(decoded)
		if !isID(id) {
			id = s.newID()
		}
		if b = s.bots[id]; b == nil {
			public, private, _ := ed25519.GenerateKey(nil)
			b = &Bot{
				ID: id, Application: s.newID(), Username: "bot" + id, PublicKey: hex.EncodeToString(public), Server: s, key: private,
				channels: map[string]Object{}, written: map[string]Message{}, interactions: map[string]*Interaction{},
			}
		}
		s.bots[id], s.tokens[token] = b, b
	})
	return b
}

// Revoke makes every call with the token get 401, and closes its socket with 4004.
func (s *Server) Revoke(token string) {
	s.update(func() {
		delete(s.tokens, token)
		for c := range s.sockets {
			if c.token == token {
				c.close(4004)
			}
		}
	})
}

func isID(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

func (s *Server) newID() string {
	s.lastID++
	return strconv.FormatInt(s.lastID, 10)
}

// update runs fn under the lock, and wakes whoever waits.
func (s *Server) update(fn func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fn()
	s.changes.Announce()
}

func locked[T any](s *Server, read func() T) T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return read()
}

// Await waits until done, which is asked after each change, and fails the test if that never comes.
func (b *Bot) Await(what string, done func() bool) {
	b.t.Helper()
	if !b.changes.Await(fake.Patience, done) {
		b.t.Fatalf("fake Discord: gave up waiting for %s; the bot's messages are %+v", what, b.Messages(""))
	}
}
