package e2e

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
)

// Client calls a server's API with one token.
type Client struct {
	URL, Token string
	t          testing.TB
	http       *http.Client
}

// NewClient returns a client. An empty token is not sent.
func NewClient(t testing.TB, url, token string) *Client {
	client := &http.Client{Transport: &http.Transport{}, Timeout: Patience}
	t.Cleanup(client.CloseIdleConnections)
	return &Client{URL: url, Token: token, t: t, http: client}
}

// As returns a client of the same server with another token.
func (c *Client) As(token string) *Client { return NewClient(c.t, c.URL, token) }

// Response is an answer, read whole.
type Response struct {
	Status int
	Header http.Header
	Body   string
	t      testing.TB
}

// Try makes a request. A string or []byte body is sent as it is, and any other as JSON.
// Unlike Do, it may be called from any goroutine.
func (c *Client) Try(method, path string, body any) (Response, error) {
	var data []byte
	switch value := body.(type) {
	case nil:
	case string:
		data = []byte(value)
	case []byte:
		data = value
	default:
		var err error
		if data, err = json.Marshal(body); err != nil {
			return Response{}, err
		}
	}
	request, err := http.NewRequest(method, c.URL+path, bytes.NewReader(data))
	if err != nil {
		return Response{}, err
	}
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return Response{}, err
	}
	defer response.Body.Close()
	data, err = io.ReadAll(response.Body)
	return Response{Status: response.StatusCode, Header: response.Header, Body: string(data), t: c.t}, err
}

// Do is Try that fails the test if no answer comes.
func (c *Client) Do(method, path string, body any) Response {
	c.t.Helper()
	response, err := c.Try(method, path, body)
	if err != nil {
		c.t.Fatalf("%s %s: %v", method, path, err)
	}
	return response
}

// Want fails the test unless the answer has the status and holds each of the texts.
func (r Response) Want(status int, texts ...string) Response {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("got status %d, want %d: %.2000s", r.Status, status, r.Body)
	}
	for _, text := range texts {
		if !strings.Contains(r.Body, text) {
			r.t.Fatalf("the answer lacks %q: %.2000s", text, r.Body)
		}
	}
	return r
}

// WantProblem fails the test unless the answer is a problem with the status and code, and holds each of the texts.
func (r Response) WantProblem(status int, code string, texts ...string) {
	r.t.Helper()
	r.Want(status, append(texts, `"code":"`+code+`"`)...)
	if kind := r.Header.Get("Content-Type"); kind != "application/problem+json" {
		r.t.Fatalf("the problem has the content type %q", kind)
	}
}

// Decode reads an answer's JSON body.
func Decode[T any](r Response) (value T) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.Body), &value); err != nil {
		r.t.Fatalf("%v: %.2000s", err, r.Body)
	}
	return value
}

// Items reads one page of a list.
func Items[T any](r Response) []T {
	r.t.Helper()
	return Decode[struct{ Items []T }](r.Want(http.StatusOK)).Items
}

// ProfilePath returns the path of a profile, or of something in it.
func ProfilePath(profile string, rest ...string) string {
	return strings.Join(append([]string{"/api/v1/profiles", profile}, rest...), "/")
}

// PutProfile stores a document, which need not repeat the name.
func (c *Client) PutProfile(name, document string) {
	c.t.Helper()
	c.Do(http.MethodPut, ProfilePath(name), document).Want(http.StatusOK)
}

// SetSecret sets a profile's secret.
func (c *Client) SetSecret(profile, name, value string) {
	c.t.Helper()
	c.Do(http.MethodPut, ProfilePath(profile, "secrets", name), map[string]string{"value": value}).Want(http.StatusNoContent)
}

// Issue returns a client with a new token, and that token's id.
func (c *Client) Issue(role, profile string) (*Client, string) {
	c.t.Helper()
	issued := Decode[struct{ ID, Token string }](c.Do(http.MethodPost, "/api/v1/tokens", map[string]string{"name": "test", "role": role, "profile": profile}).Want(http.StatusCreated))
	return c.As(issued.Token), issued.ID
}

// Send stores a message without waiting for its turn. An empty id leaves it to the server.
func (c *Client) Send(profile, session, id, text string) Response {
	c.t.Helper()
	return c.Do(http.MethodPost, ProfilePath(profile, "sessions", session, "messages"), map[string]string{"id": id, "text": text})
}

// SendAndWait is Send with wait=true.
func (c *Client) SendAndWait(profile, session, id, text string) Response {
	c.t.Helper()
	return c.Do(http.MethodPost, ProfilePath(profile, "sessions", session, "messages?wait=true"), map[string]string{"id": id, "text": text})
}

// Ask sends a message and returns its reply.
func (c *Client) Ask(profile, session, text string) string {
	c.t.Helper()
	return Decode[struct{ Reply string }](c.SendAndWait(profile, session, "", text).Want(http.StatusOK)).Reply
}

// Message is an item of a transcript.
type Message struct {
	Seq                  int64
	Role, Text, ID, Code string
}

// Messages returns the first page of a session's transcript.
func (c *Client) Messages(profile, session string) []Message {
	c.t.Helper()
	return Items[Message](c.Do(http.MethodGet, ProfilePath(profile, "sessions", session, "messages"), nil))
}

// Status is a profile's status.
type Status struct {
	State, Reason               string
	Missing, Inactive, Warnings []string
	Managed                     bool
	ConfigError                 string `json:"config_error"`
	Queued, Running             int
	Sandbox                     struct{ Kind, Reason string }
	Channels                    map[string]struct {
		State, Reason string
		Undelivered   int
	}
}

// Status returns a profile's status.
func (c *Client) Status(profile string) Status {
	c.t.Helper()
	return Decode[Status](c.Do(http.MethodGet, ProfilePath(profile, "status"), nil).Want(http.StatusOK))
}

// AwaitIdle waits until a profile has no turn queued or running. A reply comes a moment before its turn has ended.
func (c *Client) AwaitIdle(profile string) {
	c.t.Helper()
	Eventually(c.t, profile+" is idle", func() bool { return c.Status(profile).turns() == 0 })
}

// AwaitDelivered waits until a profile's bots have nothing to send. A platform shows a message a moment before it is recorded as sent.
func (c *Client) AwaitDelivered(profile string) {
	c.t.Helper()
	Eventually(c.t, profile+" has delivered all", func() bool { return c.Status(profile).undelivered() == 0 })
}

// AwaitSettled waits until a profile has nothing left to answer or send.
func (c *Client) AwaitSettled(profile string) {
	c.t.Helper()
	Eventually(c.t, profile+" has settled", func() bool {
		status := c.Status(profile)
		return status.turns()+status.undelivered() == 0
	})
}

func (s Status) turns() int { return s.Queued + s.Running }

func (s Status) undelivered() (sum int) {
	for _, channel := range s.Channels {
		sum += channel.Undelivered
	}
	return sum
}

// Metric returns the sum of the series that start with a prefix, such as `bulkhead_turns_total{outcome="replied"`.
func (c *Client) Metric(prefix string) (sum float64) {
	c.t.Helper()
	for line := range strings.Lines(c.Do(http.MethodGet, "/metrics", nil).Want(http.StatusOK).Body) {
		if strings.HasPrefix(line, prefix) {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			if err != nil {
				c.t.Fatal(err)
			}
			sum += value
		}
	}
	return sum
}
