package discord

import (
	"encoding/json"
	"io"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The routes, as Call.Route has them.
const (
	CreateMessage  = "POST /channels/{channel_id}/messages"
	GetMessage     = "GET /channels/{channel_id}/messages/{message_id}"
	EditMessage    = "PATCH /channels/{channel_id}/messages/{message_id}"
	DeleteMessage  = "DELETE /channels/{channel_id}/messages/{message_id}"
	Typing         = "POST /channels/{channel_id}/typing"
	GetChannel     = "GET /channels/{channel_id}"
	OpenDM         = "POST /users/@me/channels"
	GetMe          = "GET /users/@me"
	GetApplication = "GET /applications/@me"
	GetGateway     = "GET /gateway/bot"
	SetCommands    = "PUT /applications/{application_id}/commands"
	Callback       = "POST /interactions/{interaction_id}/{webhook_token}/callback"
	GetOriginal    = "GET /webhooks/{webhook_id}/{webhook_token}/messages/@original"
	EditOriginal   = "PATCH /webhooks/{webhook_id}/{webhook_token}/messages/@original"
	DeleteOriginal = "DELETE /webhooks/{webhook_id}/{webhook_token}/messages/@original"
)

const maxRequest = 25 << 20

// Call is one request to the REST API, whether or not it succeeded.
type Call struct {
	Route   string
	Channel string
	Token   string // the bot's; empty for an interaction's routes
	Body    []byte // the JSON
	File    *File
	At      time.Time

	path func(name string) string
}

// Fault is what an interceptor does to a call.
type Fault struct {
	Until  <-chan struct{} // first wait until this is closed; a call that is given up meanwhile has no effect
	Status int             // refuse the call with this status
	Body   Object          // nil gives a proxy's page
	Drop   bool            // carry the call out, then close the connection without an answer
	Hang   bool            // carry the call out, then say nothing until the caller goes away
}

// AcceptThenDrop carries the call out and leaves the caller without an answer.
func AcceptThenDrop() *Fault { return &Fault{Drop: true} }

// AcceptThenHang carries the call out and keeps the caller waiting.
func AcceptThenHang() *Fault { return &Fault{Hang: true} }

// BlockUntil holds the call until release is closed.
func BlockUntil(release <-chan struct{}) *Fault { return &Fault{Until: release} }

// BadGateway is a 502 page from the proxy in front of the API.
func BadGateway() *Fault { return &Fault{Status: http.StatusBadGateway} }

// Refusal is an error answer with one of Discord's codes.
func Refusal(status, code int, message string) *Fault {
	return &Fault{Status: status, Body: Object{"code": code, "message": message}}
}

// TooManyRequests is a 429, for one route or for all.
func TooManyRequests(wait time.Duration, global bool) *Fault {
	return &Fault{Status: http.StatusTooManyRequests, Body: Object{"message": "You are being rate limited.", "retry_after": wait.Seconds(), "global": global}}
}

// Intercept shows each later call to fn, which returns nil to let it through. Calls may come at once.
// It replaces the last interceptor; nil removes it.
func (b *Bot) Intercept(fn func(Call) *Fault) { b.update(func() { b.intercept = fn }) }

// FailNext is an Intercept that deals the faults, one each, to the next calls of a route.
func (b *Bot) FailNext(route string, faults ...*Fault) {
	b.Intercept(func(c Call) *Fault {
		return locked(b.Server, func() (next *Fault) {
			if c.Route == route && len(faults) > 0 {
				next, faults = faults[0], faults[1:]
			}
			return next
		})
	})
}

// Calls returns the calls of a route so far, or all calls for "".
func (b *Bot) Calls(route string) []Call {
	return locked(b.Server, func() []Call {
		return slices.DeleteFunc(slices.Clone(b.calls), func(c Call) bool { return route != "" && c.Route != route })
	})
}

// handler runs under the lock. It returns the answer, which is nil for a 204, or a refusal.
type handler func(b *Bot, c Call) (any, *Fault)

func (s *Server) addRoutes(mux *http.ServeMux) {
	for route, handle := range map[string]handler{
		CreateMessage: (*Bot).createMessage, GetMessage: (*Bot).getMessage, EditMessage: (*Bot).editMessage, DeleteMessage: (*Bot).deleteMessage,
		GetChannel: (*Bot).getChannel, Typing: (*Bot).typing, OpenDM: (*Bot).openDM, GetGateway: (*Bot).getGateway, SetCommands: (*Bot).setCommands,
		Callback: (*Bot).callback, GetOriginal: (*Bot).original, EditOriginal: (*Bot).original, DeleteOriginal: (*Bot).original,
		GetMe:          func(b *Bot, _ Call) (any, *Fault) { return b.user(), nil },
		GetApplication: func(b *Bot, _ Call) (any, *Fault) { return Object{"id": b.Application, "verify_key": b.PublicKey}, nil },
	} {
		mux.HandleFunc(strings.Replace(route, " ", " "+apiPath, 1), func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, route, handle) })
	}
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request, route string, handle handler) {
	call := Call{Route: route, Channel: r.PathValue("channel_id"), At: time.Now(), path: r.PathValue}
	if !strings.HasPrefix(r.UserAgent(), "DiscordBot (") {
		s.t.Errorf("fake Discord: %s has the User-Agent %q", route, r.UserAgent())
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxRequest)
	if fault := call.read(r); fault != nil {
		refuse(w, fault)
		return
	}
	if err := checkAgainstSpec(route, call.Body); err != nil {
		s.t.Errorf("fake Discord: %s %s: %v", route, call.Body, err)
	}
	b, intercept, fault := s.admit(r, &call)
	if fault == nil && intercept != nil {
		fault = intercept(call)
	}
	if fault == nil {
		fault = &Fault{}
	}
	if fault.Until != nil && !s.wait(r, fault.Until) {
		return
	}
	if fault.Status != 0 {
		refuse(w, fault)
		return
	}
	var encoded []byte
	var refusal *Fault
	s.update(func() {
		var answer any
		if refusal = b.quota.count(call, w.Header()); refusal == nil {
			answer, refusal = handle(b, call)
		}
		if answer != nil {
			encoded, _ = json.Marshal(answer)
		}
	})
	switch {
	case fault.Hang:
		s.wait(r, nil)
		fallthrough
	case fault.Drop:
		panic(http.ErrAbortHandler)
	case refusal != nil:
		refuse(w, refusal)
	case encoded == nil:
		w.WriteHeader(http.StatusNoContent)
	default:
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(encoded)
	}
}

// admit finds the call's bot, by its token or an interaction's, and records the call.
func (s *Server) admit(r *http.Request, call *Call) (b *Bot, intercept func(Call) *Fault, fault *Fault) {
	s.update(func() {
		if token := r.PathValue("webhook_token"); token != "" {
			fault = Refusal(http.StatusNotFound, 10015, "Unknown Webhook")
			for _, one := range s.bots {
				if i := one.interactions[token]; i != nil {
					b, call.Channel = one, i.Channel
				}
			}
		} else {
			fault = Refusal(http.StatusUnauthorized, 0, "401: Unauthorized")
			if token, isBot := strings.CutPrefix(r.Header.Get("Authorization"), "Bot "); isBot {
				b, call.Token = s.tokens[token], token
			}
		}
		if b == nil {
			return
		}
		b.calls, intercept, fault = append(b.calls, *call), b.intercept, nil
	})
	return b, intercept, fault
}

func (s *Server) wait(r *http.Request, until <-chan struct{}) bool {
	select {
	case <-until:
		return true
	case <-r.Context().Done():
	case <-s.ending:
	}
	return false
}

func (c *Call) read(r *http.Request) *Fault {
	var err error
	kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if kind == "multipart/form-data" {
		part, header, err := r.FormFile("files[0]")
		if err != nil {
			return tooLarge()
		}
		defer func() { _ = part.Close() }()
		c.Body, c.File = []byte(r.FormValue("payload_json")), &File{Name: header.Filename}
		c.File.Data, _ = io.ReadAll(part)
	} else if c.Body, err = io.ReadAll(r.Body); err != nil || len(c.Body) > 0 && kind != "application/json" {
		return invalid("Expected a JSON body and its Content-Type")
	}
	if len(c.Body) > 0 && !json.Valid(c.Body) {
		return Refusal(http.StatusBadRequest, 50109, "The request body contains invalid JSON.")
	}
	return nil
}

func invalid(why string) *Fault {
	return Refusal(http.StatusBadRequest, 50035, "Invalid Form Body: "+why)
}

func tooLarge() *Fault {
	return Refusal(http.StatusRequestEntityTooLarge, 40005, "Request entity too large")
}

func refuse(w http.ResponseWriter, fault *Fault) {
	if fault.Body == nil {
		http.Error(w, "<html>"+http.StatusText(fault.Status)+"</html>", fault.Status)
		return
	}
	if wait, limited := fault.Body["retry_after"].(float64); limited {
		w.Header().Set("Retry-After", strconv.Itoa(int(wait)+1))
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(fault.Status)
	_ = json.NewEncoder(w).Encode(fault.Body)
}
