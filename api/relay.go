package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"time"

	"bulkhead/internal/cluster"
	"bulkhead/internal/fault"
	"bulkhead/internal/tokens"
	"bulkhead/profiles"
)

const topicRequest = "request"

// relayedRequest is a request for the node that holds its profile. It has the caller's identity, and never their token's value.
type relayedRequest struct {
	ProfileID      string
	Method, Target string
	Body           []byte
	Token          tokens.Token
	TokenProfileID string
}

// relayedAnswer is also the http.ResponseWriter that makes it.
type relayedAnswer struct {
	Status  int
	Headers http.Header
	Body    []byte
}

func (a *relayedAnswer) Header() http.Header    { return a.Headers }
func (a *relayedAnswer) WriteHeader(status int) { a.Status = status }

func (a *relayedAnswer) Write(data []byte) (int, error) {
	a.Body = append(a.Body, data...)
	return len(data), nil
}

type relayedKey struct{}

// relay has the holder answer a request that needs it. One that would be refused stays here, and costs the database nothing.
func (s *Server) relay(ctx context.Context, w http.ResponseWriter, r *http.Request, rule rule) (relayed bool, err error) {
	if !rule.held || ctx.Value(relayedKey{}) != nil {
		return false, nil
	}
	scope := s.heldElsewhere(pathParam(r, "p"))
	var caller call
	if scope == nil || s.authenticate(ctx, r, &caller) != nil || !rule.admits(caller.token.Role) || caller.token.Role.Bound() && caller.token.ProfileID != scope.ID() {
		return false, nil
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyReadTimeout)) // a real connection has deadlines
	body, err := io.ReadAll(io.LimitReader(r.Body, rule.maxBody+1))                    // which the route then refuses
	if err != nil {
		return false, fault.New(fault.Malformed, "invalid_request", "the body broke off")
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Time{})
	question, err := json.Marshal(relayedRequest{scope.ID(), r.Method, r.URL.RequestURI(), body, caller.token, caller.token.ProfileID})
	if err != nil {
		return false, err
	}
	data, err := s.options.Node.AskHolder(ctx, scope.ID(), topicRequest, question)
	if errors.Is(err, cluster.ErrHeldHere) {
		r.Body = io.NopCloser(bytes.NewReader(body))
		return false, nil
	}
	var answer relayedAnswer
	if err == nil {
		err = json.Unmarshal(data, &answer)
	}
	if err != nil {
		return false, err
	}
	maps.Copy(w.Header(), answer.Headers)
	w.WriteHeader(answer.Status)
	_, _ = w.Write(answer.Body)
	return true, nil
}

func (s *Server) heldElsewhere(name string) *profiles.Scope {
	if ctx, err := s.options.Registry.Enter(s.root, name); err == nil {
		if scope, err := profiles.From(ctx); err == nil && !scope.Held() {
			return scope
		}
	}
	return nil
}

func (s *Server) answerRelayed(ctx context.Context, question []byte) []byte {
	var asked relayedRequest
	if json.Unmarshal(question, &asked) != nil {
		return nil
	}
	own, err := s.options.Registry.EnterID(ctx, asked.ProfileID)
	if err != nil || !profiles.HeldIn(own) {
		return nil
	}
	asked.Token.ProfileID = asked.TokenProfileID
	request, err := http.NewRequestWithContext(context.WithValue(ctx, relayedKey{}, asked.Token), asked.Method, asked.Target, bytes.NewReader(asked.Body))
	if err != nil {
		return nil
	}
	answer := &relayedAnswer{Status: http.StatusOK, Headers: http.Header{}}
	s.ServeHTTP(answer, request)
	data, _ := json.Marshal(answer) // its types always encode
	return data
}
