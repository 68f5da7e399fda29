package api

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-chi/chi/v5"
	"github.com/gorilla/websocket"

	"bulkhead/internal/audit"
	"bulkhead/internal/channel"
	"bulkhead/internal/fault"
	"bulkhead/internal/skills"
	"bulkhead/internal/spawn"
	"bulkhead/internal/tokens"
	"bulkhead/profiles"
	"bulkhead/secrets"
)

// call is one request's caller and fate.
type call struct {
	token      tokens.Token
	credential secrets.Value
	entry      audit.Entry
	address    string   // the client's
	problem    *problem // once one has been written
	openAI     bool     // its errors have OpenAI's shape

	endBodysTurn func() // set for a large body
}

type callKey struct{}

func callOf(ctx context.Context) *call {
	if c, ok := ctx.Value(callKey{}).(*call); ok {
		return c
	}
	return &call{}
}

// person is whom the caller acts as in a conversation.
func (c *call) person() profiles.Person {
	person := profiles.Person{ID: "token:" + c.token.ID, Role: profiles.Member, Chat: "api"}
	if c.token.Role == tokens.Admin || c.token.Role == tokens.Owner {
		person.Role = profiles.Owner
	}
	return person
}

// guard runs after routing and before any handler.
func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		rule := s.rules[r.Method+" "+chi.RouteContext(r.Context()).RoutePattern()]
		c := &call{entry: audit.Entry{Actor: "anonymous", Action: rule.action, Profile: pathParam(r, "p"), Target: auditTarget(r)}, address: r.RemoteAddr, openAI: speaksOpenAI(r)}
		ctx := context.WithValue(r.Context(), callKey{}, c)
		// Every body is read as what its route takes, so `curl -d` needs no header.
		r.Header.Set("Content-Type", "application/json")
		err := spawn.Try(func() error {
			if relayed, err := s.relay(ctx, w, r, rule); relayed || err != nil {
				return err
			}
			admitted, err := s.admit(ctx, r, rule, c)
			if err != nil {
				return err
			}
			ctx = admitted
			return s.serveInTurn(next, w, r.WithContext(admitted), rule.maxBody)
		})
		if err != nil {
			s.writeProblem(ctx, w, err)
		}
		s.conclude(ctx, c)
	})
}

func pathParam(r *http.Request, name string) string {
	value := chi.URLParam(r, name)
	if decoded, err := url.PathUnescape(value); err == nil && r.URL.RawPath != "" {
		return decoded
	}
	return value
}

// auditTarget is the path's secret name, skill name or id. Text of another shape is left out: it may be a
// secret's or a token's value, typed in the wrong place.
func auditTarget(r *http.Request) string {
	valid := profiles.ValidSecretName
	if strings.HasPrefix(chi.RouteContext(r.Context()).RoutePattern(), skillPath) {
		valid = skills.ValidName
	}
	if name := pathParam(r, "name"); valid(name) {
		return name
	}
	if id := pathParam(r, "id"); looksLikeID(id) {
		return id
	}
	return ""
}

const (
	maxIDBytes = 32
	idAlphabet = "abcdefghijklmnopqrstuvwxyz0123456789"
)

func looksLikeID(text string) bool {
	return text != "" && len(text) <= maxIDBytes && strings.Trim(text, idAlphabet) == ""
}

func (s *Server) admit(ctx context.Context, r *http.Request, rule rule, c *call) (context.Context, error) {
	name := c.entry.Profile
	if info, err := s.options.Registry.Get(name); err == nil {
		c.entry.ProfileID = info.ID
	}
	if !rule.public {
		if err := s.authenticate(ctx, r, c); err != nil {
			return nil, err
		}
		if c.token.Role.Bound() && name != "" && c.token.ProfileID != c.entry.ProfileID {
			c.entry.Code = "other_profile"
			return nil, profiles.NotFound(name)
		}
		if !rule.admits(c.token.Role) {
			return nil, fault.New(fault.Forbidden, "forbidden", "a token with the role %s may not do this. %s", c.token.Role, rule.describe())
		}
	}
	if rule.scoped {
		var err error
		if ctx, err = s.enter(ctx, c); err != nil && rule.public {
			return nil, channel.ErrNoWebhook
		} else if err != nil {
			return nil, err
		}
	}
	if rule.changes {
		c.entry.Outcome = audit.Started
		if err := s.options.Audit.Record(ctx, &c.entry); err != nil {
			c.entry.ID = 0
			return nil, err
		}
	}
	return ctx, nil
}

// enter scopes ctx to the profile that the call was admitted to.
func (s *Server) enter(ctx context.Context, c *call) (context.Context, error) {
	run := profiles.Run{Kind: profiles.Upkeep}
	if c.token.ID != "" {
		run = profiles.Run{Kind: profiles.Chat, Person: c.person()}
	}
	return s.enterExactly(ctx, c.entry.Profile, c.entry.ProfileID, run)
}

// enterExactly never enters a later namesake.
func (s *Server) enterExactly(ctx context.Context, name, id string, run profiles.Run) (context.Context, error) {
	ctx, err := s.options.Registry.EnterAs(ctx, name, run)
	if err != nil {
		return nil, err
	}
	if scope, err := profiles.From(ctx); err != nil || scope.ID() != id {
		return nil, profiles.NotFound(name)
	}
	return ctx, nil
}

// A browser cannot set a header on a WebSocket, so it offers the token as a subprotocol.
const (
	socketProtocol = "bulkhead.v1"
	tokenProtocol  = "bearer."
)

// authenticate trusts the token alone: behind a proxy every address looks local.
func (s *Server) authenticate(ctx context.Context, r *http.Request, c *call) (err error) {
	if token, relayed := ctx.Value(relayedKey{}).(tokens.Token); relayed {
		c.token, c.entry.Actor = token, "token:"+token.ID
		return nil
	}
	var value string
	if scheme, rest, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		value = strings.TrimSpace(rest)
	} else if websocket.IsWebSocketUpgrade(r) {
		for _, protocol := range websocket.Subprotocols(r) {
			if offered, found := strings.CutPrefix(protocol, tokenProtocol); found {
				value = offered
			}
		}
	}
	if value == "" && r.Header.Get("Authorization") == "" {
		if value, err = cookieOf(r); err != nil {
			return err
		}
	}
	if value == "" {
		return fault.New(fault.Unauthenticated, "unauthenticated", "send a token as `Authorization: Bearer TOKEN`")
	}
	c.credential = secrets.NewValue(value)
	if c.token, err = s.options.Tokens.Verify(ctx, c.credential); err == nil {
		c.entry.Actor = "token:" + c.token.ID
	}
	return err
}

// conclude audits how a change ended, and any refusal of access.
func (s *Server) conclude(ctx context.Context, c *call) {
	crossed := c.entry.Code != ""
	c.entry.Outcome = audit.Done
	if c.problem != nil {
		c.entry.Outcome = audit.Refused
		if c.problem.Status >= http.StatusInternalServerError {
			c.entry.Outcome = audit.Failed
		}
		if !crossed {
			c.entry.Code = c.problem.Code
		}
	}
	if c.entry.ID != 0 {
		s.options.Audit.Finish(ctx, &c.entry)
	} else if c.problem != nil && (crossed || c.problem.Status == http.StatusUnauthorized || c.problem.Status == http.StatusForbidden) {
		c.entry.Address = c.address
		s.options.Audit.Refuse(ctx, c.entry.Actor, c.entry) // which counts it
		return
	}
	if c.entry.Outcome == audit.Refused {
		s.options.Metrics.Refusals.WithLabelValues(c.problem.Code).Inc()
	}
}

// unrouted answers a request that matched no route. Only a caller with a token learns that.
func (s *Server) unrouted(refusal error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c := &call{entry: audit.Entry{Actor: "anonymous", Action: "unknown_route"}, address: r.RemoteAddr, openAI: speaksOpenAI(r)}
		ctx := context.WithValue(r.Context(), callKey{}, c)
		err := s.authenticate(ctx, r, c)
		if err == nil || strings.HasPrefix(r.URL.Path, "/hooks/") {
			err = refusal
			for _, method := range []string{http.MethodGet, http.MethodPut, http.MethodPost, http.MethodPatch, http.MethodDelete} {
				if s.guarded.Match(chi.NewRouteContext(), method, r.URL.EscapedPath()) {
					w.Header().Add("Allow", method)
				}
			}
		}
		s.writeProblem(ctx, w, err)
		s.conclude(ctx, c)
	}
}
