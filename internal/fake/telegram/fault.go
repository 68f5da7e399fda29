package telegram

import (
	"fmt"
	"net/http"
	"sync/atomic"
)

// Fault is what an interceptor does to a call.
type Fault struct {
	Until <-chan struct{} // first wait until this is closed; a call that is given up meanwhile has no effect

	Status      int // refuse the call with this status
	Description string
	Parameters  Object
	Page        string // with Status: answer with this body, as a proxy would

	Drop bool // carry the call out, then close the connection without an answer
	Hang bool // carry the call out, then say nothing until the caller goes away
}

// Refusal is an error answer of the Bot API.
func Refusal(status int, description string) *Fault {
	return &Fault{Status: status, Description: description}
}

// TooManyRequests is a 429.
func TooManyRequests(seconds int) *Fault {
	f := Refusal(http.StatusTooManyRequests, fmt.Sprintf("Too Many Requests: retry after %d", seconds))
	f.Parameters = Object{"retry_after": seconds}
	return f
}

// Conflict is the 409 that a poll gets when another one starts.
func Conflict() *Fault {
	return Refusal(http.StatusConflict,
		"Conflict: terminated by other getUpdates request; make sure that only one bot instance is running")
}

// BadGateway is a 502 page from the proxy in front of the API.
func BadGateway() *Fault {
	return &Fault{Status: http.StatusBadGateway, Page: "<html><h1>502 Bad Gateway</h1></html>"}
}

// AcceptThenDrop carries the call out and leaves the caller without an answer.
func AcceptThenDrop() *Fault { return &Fault{Drop: true} }

// AcceptThenHang carries the call out and keeps the caller waiting.
func AcceptThenHang() *Fault { return &Fault{Hang: true} }

// BlockUntil holds the call until release is closed.
func BlockUntil(release <-chan struct{}) *Fault { return &Fault{Until: release} }

func unauthorized() *Fault { return Refusal(http.StatusUnauthorized, "Unauthorized") }

func badRequest(why string) *Fault { return Refusal(http.StatusBadRequest, "Bad Request: "+why) }

func (f *Fault) write(w http.ResponseWriter) {
	if f.Page != "" {
		w.WriteHeader(f.Status)
		_, _ = w.Write([]byte(f.Page)) // the client may have gone
		return
	}
	body := Object{"ok": false, "error_code": f.Status, "description": f.Description}
	if f.Parameters != nil {
		body["parameters"] = f.Parameters
	}
	writeJSON(w, f.Status, body)
}

// Intercept shows each later call to fn, which returns nil to let it through. Calls may come at once.
// It replaces the last interceptor; nil removes it. A poll that is already waiting is not affected.
func (b *Bot) Intercept(fn func(Call) *Fault) { b.change(func() { b.intercept = fn }) }

// FailNext is an Intercept that deals the faults, one each, to the next calls of a method.
func (b *Bot) FailNext(method string, faults ...*Fault) {
	var dealt atomic.Int64
	b.Intercept(func(call Call) *Fault {
		if call.Method != method {
			return nil
		}
		if n := int(dealt.Add(1)); n <= len(faults) {
			return faults[n-1]
		}
		return nil
	})
}
