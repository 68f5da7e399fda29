package browser

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/chromedp/cdproto"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"

	"bulkhead/internal/spawn"
)

const (
	maxNotes        = 10
	maxConsoleLines = 100
	maxLineLetters  = 500
)

func (w *window) hear(ctx context.Context, message *cdproto.Message) {
	w.mu.Lock()
	from := w.parts[message.SessionID]
	w.mu.Unlock()
	if message.SessionID == "" {
		from = &part{peer: w.root}
	} else if from == nil {
		return
	}
	if message.Method == cdproto.EventInspectorTargetCrashed && from.kind == "page" {
		w.note("The page crashed, and its tab was closed.")
		w.closeTab(ctx, from)
		return
	}
	event, _ := cdproto.UnmarshalMessage(message, chromedp.DefaultUnmarshalOptions) // nil if it is of a newer kind
	switch event := event.(type) {
	case *target.EventAttachedToTarget:
		w.attach(ctx, from.peer, event)
	case *target.EventDetachedFromTarget:
		w.drop(event.SessionID)
	case *fetch.EventRequestPaused:
		w.admit(ctx, from, event)
	case *fetch.EventAuthRequired:
		answer := &fetch.AuthChallengeResponse{Response: "CancelAuth"}
		if w.proxy != nil && event.AuthChallenge.Source == "Proxy" { // never to a site that asks
			answer.Response = "ProvideCredentials"
			answer.Username, answer.Password = w.proxy.Login()
		}
		post(ctx, from.peer, fetch.ContinueWithAuth, fetch.ContinueWithAuthParams{RequestID: event.RequestID, AuthChallengeResponse: answer})
	case *page.EventJavascriptDialogOpening:
		w.answerDialog(ctx, from, event)
	case *page.EventFileChooserOpened:
		w.note("The page asked for a file, and this browser uploads none.")
	case *page.EventFrameStartedLoading:
		w.setLoading(from, event.FrameID, true)
	case *page.EventFrameStoppedLoading:
		w.setLoading(from, event.FrameID, false)
	case *page.EventFrameNavigated:
		w.mu.Lock()
		w.refs.forget(func(e element) bool { return e.frame == event.Frame.ID || string(e.tab.id) == string(event.Frame.ID) })
		w.mu.Unlock()
	case *runtime.EventConsoleAPICalled:
		var words []string
		for _, argument := range event.Args {
			words = append(words, describe(argument))
		}
		w.log(string(event.Type), strings.Join(words, " "))
	case *runtime.EventExceptionThrown:
		w.log("error", event.ExceptionDetails.Text+" "+describe(event.ExceptionDetails.Exception))
	case *log.EventEntryAdded:
		w.log(string(event.Entry.Level), event.Entry.Text+" "+event.Entry.URL)
	}
}

// admit holds a request, or one hop of a redirect, to the profile's network rule.
// The proxy does that for a local browser, whose pages are checked here only for the sake of a clear refusal.
func (w *window) admit(ctx context.Context, from *part, event *fetch.EventRequestPaused) {
	if w.route == relayed && event.Request.URL != probeURL {
		w.relayRequest(ctx, from, event)
		return
	}
	if w.route == relayed || w.route == proxied && event.ResourceType != network.ResourceTypeDocument {
		post(ctx, from.peer, fetch.ContinueRequest, fetch.ContinueRequestParams{RequestID: event.RequestID})
		return
	}
	_ = spawn.Go(ctx, "browser.request", func(ctx context.Context) { // if not, the window is closing
		w.lookups <- struct{}{}
		err := w.check(ctx, event.Request.URL)
		<-w.lookups
		if err == nil {
			post(ctx, from.peer, fetch.ContinueRequest, fetch.ContinueRequestParams{RequestID: event.RequestID})
			return
		}
		w.refuse(ctx, from, event, err)
	})
}

func (w *window) refuse(ctx context.Context, from *part, event *fetch.EventRequestPaused, cause error) {
	if w.log("refused", cause.Error()); event.ResourceType == network.ResourceTypeDocument {
		w.note("A page was not loaded: " + cause.Error() + ".")
	}
	// Aborted leaves the tab on the page that it had.
	post(ctx, from.peer, fetch.FailRequest, fetch.FailRequestParams{RequestID: event.RequestID, ErrorReason: network.ErrorReasonAborted})
}

func (w *window) check(ctx context.Context, address string) error {
	return w.clients.Check(ctx, splitAddress(address), w.route != direct)
}

func (w *window) answerDialog(ctx context.Context, from *part, event *page.EventJavascriptDialogOpening) {
	w.mu.Lock()
	accept := w.confirm || event.Type == "alert" || event.Type == "beforeunload"
	w.mu.Unlock()
	outcome := "accepted"
	if !accept {
		outcome = "dismissed; to accept it, repeat the call with confirm: true"
	}
	w.note(fmt.Sprintf("A dialog (%s) said %q and was %s.", event.Type, w.clip(event.Message, 300), outcome))
	post(ctx, from.peer, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: accept, PromptText: event.DefaultPrompt})
}

func (w *window) setLoading(from *part, frame cdp.FrameID, loading bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if string(frame) == string(from.id) {
		from.loading = loading
	}
}

// note adds to the result of the call in progress, or of the next.
func (w *window) note(text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.noteLocked(text)
}

func (w *window) noteLocked(text string) {
	if len(w.notes) < maxNotes && !slices.Contains(w.notes, text) {
		w.notes = append(w.notes, text)
	}
}

func (w *window) log(level, text string) {
	line := "[" + level + "] " + w.clip(text, maxLineLetters)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.console = append(w.console[max(0, len(w.console)-maxConsoleLines+1):], line)
}

// clip makes one short line of a page's text. It scrubs first, since half a secret would not be recognised.
func (w *window) clip(text string, letters int) string {
	text = strings.Join(strings.Fields(w.scrubber.Scrub(text)), " ")
	if short := fmt.Sprintf("%.*s", letters, text); len(short) < len(text) {
		return short + "…"
	}
	return text
}

func describe(value *runtime.RemoteObject) string {
	if value == nil {
		return ""
	}
	if value.Preview != nil && value.Subtype != "error" {
		var fields []string
		for _, field := range value.Preview.Properties {
			fields = append(fields, field.Name+": "+field.Value)
		}
		return "{" + strings.Join(fields, ", ") + "}"
	}
	return cmp.Or(plain(value.Value), value.Description, string(value.Type))
}

// plain returns a JSON value as text, and a string without its quotes.
func plain(value []byte) (text string) {
	if decode(value, &text) != nil {
		return string(value)
	}
	return text
}
