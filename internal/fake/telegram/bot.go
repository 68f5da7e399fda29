package telegram

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"bulkhead/internal/fake"
)

// Object is a JSON object.
type Object = map[string]any

// Call is one request to a bot's API, whether or not it succeeded.
type Call struct {
	Method string
	Token  string
	Params map[string]string // strings as they are, other values as JSON
	Files  map[string]File   // uploaded, by parameter
	At     time.Time
}

// Bot is one account. Its methods are safe for concurrent use, but Await and Post belong on the test's goroutine.
type Bot struct {
	ID       int64
	Username string // without the @

	server *Server

	mu         sync.Mutex
	changes    fake.Changes
	intercept  func(Call) *Fault
	calls      []Call
	sent       []Sent
	edits      []Sent
	drafts     []Sent
	menu       []Command
	presses    map[string]*string // by id; nil until answered
	lacks      []string           // methods
	chats      map[int64]*chat
	files      []File // that people sent, by the number in their ids
	pending    []queued
	nextUpdate int64
	allowed    []string // kinds of update; empty means all
	poll       *poll    // the one that is waiting
	conflicts  int
	albums     int
	webhook    Webhook
}

func newBot(server *Server, id int64) *Bot {
	return &Bot{
		ID: id, Username: fmt.Sprintf("test%d_bot", id), server: server,
		chats: map[int64]*chat{}, presses: map[string]*string{}, nextUpdate: 1,
	}
}

func (b *Bot) user() Object {
	return Object{"id": b.ID, "is_bot": true, "first_name": "Test", "username": b.Username}
}

// change runs fn under the lock and wakes all who wait.
func (b *Bot) change(fn func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	fn()
	b.changes.Announce()
}

func (b *Bot) serve(ctx context.Context, w http.ResponseWriter, call Call) {
	var intercept func(Call) *Fault
	b.change(func() { b.calls, intercept = append(b.calls, call), b.intercept })
	fault := &Fault{}
	if intercept != nil {
		if scripted := intercept(call); scripted != nil {
			fault = scripted
		}
	}
	if fault.Until != nil {
		select {
		case <-fault.Until:
		case <-ctx.Done():
			panic(http.ErrAbortHandler)
		case <-b.server.closed:
			panic(http.ErrAbortHandler)
		}
	}
	if fault.Status != 0 {
		fault.write(w)
		return
	}
	result, refusal := b.run(ctx, call)
	if file, downloading := result.(File); downloading && refusal == nil {
		file.write(w, fault.Drop || fault.Hang)
		if !fault.Drop && !fault.Hang {
			return
		}
	}
	switch {
	case fault.Hang:
		select {
		case <-ctx.Done():
		case <-b.server.closed:
		}
		panic(http.ErrAbortHandler)
	case fault.Drop:
		panic(http.ErrAbortHandler)
	case refusal != nil:
		refusal.write(w)
	default:
		writeJSON(w, http.StatusOK, Object{"ok": true, "result": result})
	}
}

func (b *Bot) run(ctx context.Context, call Call) (result any, refusal *Fault) {
	method := strings.ToLower(call.Method)
	if method == "getupdates" {
		return b.getUpdates(ctx, call)
	}
	result = true
	b.change(func() {
		if slices.Contains(b.lacks, method) {
			method = ""
		}
		switch method {
		case "editmessagetext":
			result, refusal = b.editMessageText(call)
		case "deletemessage":
			refusal = b.deleteMessage(call)
		case "sendmessagedraft":
			refusal = b.sendMessageDraft(call)
		case "answercallbackquery":
			refusal = b.answerCallbackQuery(call)
		case "setmycommands":
			refusal = b.setMyCommands(call)
		case "getme":
			result = b.user()
		case "sendmessage":
			result, refusal = b.sendMessage(call)
		case "sendphoto":
			result, refusal = b.sendFile(call, "photo")
		case "senddocument":
			result, refusal = b.sendFile(call, "document")
		case "getfile":
			result, refusal = b.getFile(call)
		case Download:
			result, refusal = b.download(call)
		case "sendchataction":
			refusal = b.sendChatAction(call)
		case "setwebhook":
			refusal = b.setWebhook(call)
		case "deletewebhook":
			b.deleteWebhook(call)
		default:
			refusal = Refusal(http.StatusNotFound, "Not Found: method not found")
		}
	})
	return result, refusal
}

// Calls returns the calls of a method so far, or all calls for "".
func (b *Bot) Calls(method string) []Call {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(b.calls), func(c Call) bool { return method != "" && c.Method != method })
}

// Lack makes the server answer a method as one does that is older than it.
func (b *Bot) Lack(method string) {
	b.change(func() { b.lacks = append(b.lacks, strings.ToLower(method)) })
}

// Sent returns the messages that the bot has posted, as they were then.
func (b *Bot) Sent() []Sent {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.sent)
}

// Await waits until done, which is asked after each change to the bot, and fails the test if that never comes.
func (b *Bot) Await(what string, done func() bool) {
	b.server.t.Helper()
	if !b.changes.Await(b.server.patience, done) {
		b.server.t.Fatalf("bot %d: waited %s for %s; it got %d calls, has %d updates pending and sent %.2000s",
			b.ID, b.server.patience, what, len(b.Calls("")), b.Pending(), fmt.Sprintf("%+v", b.Sent()))
	}
}

// AwaitSent waits for at least n posted messages and returns all of them.
func (b *Bot) AwaitSent(n int) []Sent {
	b.server.t.Helper()
	b.Await(fmt.Sprintf("%d messages", n), func() bool { return len(b.Sent()) >= n })
	return b.Sent()
}

// AwaitText returns the first posted message whose text contains part.
func (b *Bot) AwaitText(part string) Sent {
	b.server.t.Helper()
	index := func() int {
		return slices.IndexFunc(b.Sent(), func(s Sent) bool { return strings.Contains(s.Text, part) })
	}
	b.Await(fmt.Sprintf("a message with %q", part), func() bool { return index() >= 0 })
	return b.Sent()[index()]
}

// AwaitCalls waits for at least n calls of a method to arrive and returns all of them.
func (b *Bot) AwaitCalls(method string, n int) []Call {
	b.server.t.Helper()
	b.Await(fmt.Sprintf("%d calls of %s", n, method), func() bool { return len(b.Calls(method)) >= n })
	return b.Calls(method)
}

// AwaitConfirmed waits until a poll has confirmed every queued update.
func (b *Bot) AwaitConfirmed() {
	b.server.t.Helper()
	b.Await("all updates to be confirmed", func() bool { return b.Pending() == 0 })
}

// AwaitPolling waits until a long poll is open, or with false until none is.
func (b *Bot) AwaitPolling(open bool) {
	b.server.t.Helper()
	b.Await(fmt.Sprintf("polling to be %t", open), func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		return (b.poll != nil) == open
	})
}

// AwaitWebhook waits until a webhook is registered.
func (b *Bot) AwaitWebhook() Webhook {
	b.server.t.Helper()
	b.Await("a webhook", func() bool { return b.Webhook().URL != "" })
	return b.Webhook()
}
