package webhook

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// errNotJSON is a signed call whose payload cannot be read.
var errNotJSON = errors.New("the payload is not JSON; have the sender use the content type application/json")

// Event is a verified call.
type Event struct {
	ID      string // the same for each delivery of it
	BodySum string
	// Replayable says that ID is not signed, so only BodySum tells a replay.
	Replayable bool

	names   []string // that a filter may know it by; the first is its own
	unknown bool     // it is no event, whatever the filter
	payload *value
}

// Read makes an event of a call that Verify has passed.
func (v Verifier) Read(header http.Header, body []byte) (*Event, error) {
	sum := sha256.Sum256(body)
	// The content type is not signed, and no JSON starts as GitHub's form does.
	if v.sender == gitHub && bytes.HasPrefix(body, []byte("payload=")) {
		form, err := url.ParseQuery(string(body))
		if err != nil {
			return nil, errNotJSON
		}
		body = []byte(form.Get("payload"))
	}
	if body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF"))); !json.Valid(body) {
		return nil, errNotJSON
	}
	e := &Event{BodySum: hex.EncodeToString(sum[:]), payload: &value{raw: body}}
	switch v.sender {
	case gitHub:
		kind := header.Get("X-GitHub-Event")
		e.ID, e.Replayable, e.unknown = cmp.Or(header.Get("X-GitHub-Delivery"), e.BodySum), true, kind == "" || kind == "ping"
		e.names = withAction(kind, e.payload.word("action"))
	case gitLab:
		title := header.Get("X-Gitlab-Event")
		kind := cmp.Or(e.payload.word("object_kind"), e.payload.word("event_name"), title)
		// Events that cause one another share a UUID.
		e.ID = cmp.Or(header.Get("Webhook-Id"), header.Get("Idempotency-Key"), header.Get("X-Gitlab-Event-UUID")+e.BodySum)
		e.names, e.unknown = append(withAction(kind, e.payload.word("object_attributes.action")), title), kind == ""
	default:
		e.ID = header.Get("Webhook-Id")
		e.names = []string{cmp.Or(e.payload.word("type"), e.payload.word("event_type"), e.payload.word("event"))}
	}
	return e, nil
}

func withAction(kind, action string) []string {
	if action == "" {
		return []string{kind}
	}
	return []string{kind + "." + action}
}

// Passes reports whether a route wants the event. "issues" covers "issues.opened", and an empty filter covers all.
func (e *Event) Passes(filter []string) bool {
	return !e.unknown && (len(filter) == 0 || slices.ContainsFunc(filter, func(wanted string) bool {
		wanted = strings.ToLower(strings.TrimSuffix(wanted, ".*")) + "."
		return wanted == "*." || slices.ContainsFunc(e.names, func(name string) bool { return strings.HasPrefix(strings.ToLower(name)+".", wanted) })
	}))
}

// value is JSON that is decoded only along the paths asked for, since all of it could take a hundred times its bytes.
type value struct {
	raw      json.RawMessage
	children map[string]*value // nil until one is asked for
}

// maxChildren is how many of an object's keys or a list's items a path can reach.
const maxChildren = 10_000

// at returns the value at a path such as commits.0.id, or nil.
func (v *value) at(path string) *value {
	for key := range strings.SplitSeq(path, ".") {
		if v.children == nil {
			v.children = childrenOf(v.raw)
		}
		if v = v.children[key]; v == nil {
			return nil
		}
	}
	return v
}

func childrenOf(raw []byte) map[string]*value {
	children := map[string]*value{}
	if raw[0] != '{' && raw[0] != '[' {
		return children
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	_, err := decoder.Token()
	for i := 0; err == nil && i < maxChildren && decoder.More(); i++ {
		key, child := strconv.Itoa(i), &value{}
		if raw[0] == '{' {
			token, _ := decoder.Token() // the payload is valid, so this is a key
			key, _ = token.(string)
		}
		if err = decoder.Decode(&child.raw); err == nil {
			children[key] = child
		}
	}
	return children
}

// word returns the string at a path, or "".
func (v *value) word(path string) (text string) {
	if found := v.at(path); found != nil {
		_ = json.Unmarshal(found.raw, &text) // any other type leaves it empty
	}
	return text
}

// text returns a string as it is, and anything else as JSON.
func (v *value) text() (text string) {
	if v.raw[0] == '"' && json.Unmarshal(v.raw, &text) == nil {
		return text
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, v.raw) // the payload is valid
	return compact.String()
}
