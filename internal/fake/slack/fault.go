package slack

import (
	"net/http"
	"strconv"
	"sync/atomic"
)

// Fault is what an interceptor does to a call.
type Fault struct {
	Until <-chan struct{} // first wait until this is closed; a call that is given up meanwhile has no effect

	Status     int    // refuse the call with this status
	Error      string // with Status: Slack's name for the error; without it, the answer is a proxy's page
	RetryAfter int

	Drop bool // carry the call out, then close the connection without an answer
	Hang bool // carry the call out, then say nothing until the caller goes away
}

// Refusal is an error of the Web API, such as "invalid_auth".
func Refusal(code string) *Fault { return &Fault{Status: http.StatusOK, Error: code} }

// TooManyRequests is a 429.
func TooManyRequests(seconds int) *Fault {
	return &Fault{Status: http.StatusTooManyRequests, Error: "ratelimited", RetryAfter: seconds}
}

// BadGateway is a 502 page from the proxy in front of the API.
func BadGateway() *Fault { return &Fault{Status: http.StatusBadGateway} }

// AcceptThenDrop carries the call out and leaves the caller without an answer.
func AcceptThenDrop() *Fault { return &Fault{Drop: true} }

// BlockUntil holds the call until release is closed.
func BlockUntil(release <-chan struct{}) *Fault { return &Fault{Until: release} }

func (f *Fault) write(w http.ResponseWriter) {
	if f.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(f.RetryAfter))
	}
	if f.Error == "" {
		http.Error(w, "<html><h1>"+http.StatusText(f.Status)+"</h1></html>", f.Status)
		return
	}
	writeJSON(w, f.Status, Object{"ok": false, "error": f.Error})
}

// Intercept shows each later call to fn, which returns nil to let it through. Calls may come at once.
// It replaces the last interceptor; nil removes it.
func (a *App) Intercept(fn func(Call) *Fault) { a.s.change(func() { a.intercept = fn }) }

// FailNext is an Intercept that deals the faults, one each, to the next calls of a method.
func (a *App) FailNext(method string, faults ...*Fault) {
	var dealt atomic.Int64
	a.Intercept(func(call Call) *Fault {
		if call.Method != method {
			return nil
		}
		if n := int(dealt.Add(1)); n <= len(faults) {
			return faults[n-1]
		}
		return nil
	})
}
