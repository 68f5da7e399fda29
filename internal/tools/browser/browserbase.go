package browser

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"bulkhead/internal/tools"
	"bulkhead/secrets"
)

// sessionRequest creates a session at Browserbase, or with a status changes one.
type sessionRequest struct {
	ProjectID string `json:"projectId,omitempty"`
	Status    string `json:"status,omitempty"`
}

// rent creates a session at Browserbase, and returns the address of its socket.
func (s *Session) rent(ctx context.Context) (string, error) {
	b, r := s.pool.browsers, &s.record
	r.apiURL, r.keySecret, r.projectID = strings.TrimSuffix(s.kind.APIURL, "/"), s.kind.APIKeySecret, s.kind.ProjectID
	key, err := b.Secrets.Get(ctx, r.keySecret)
	if errors.Is(err, secrets.ErrNotSet) {
		return "", tools.Refuse("Browserbase needs a key: %v", err)
	} else if err != nil {
		return "", err
	}
	limited, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	var created struct{ ID, ConnectURL string }
	switch status, err := b.ask(limited, http.MethodPost, r.apiURL+"/v1/sessions", key.Reveal(), sessionRequest{ProjectID: r.projectID}, &created); {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return "", tools.Refuse("Browserbase refused the key in the secret %s; the operator must replace it", r.keySecret)
	case status == http.StatusTooManyRequests:
		return "", tools.Refuse("Browserbase allows this account no more sessions at once; try again later")
	case err != nil:
		return "", tools.Refuse("Browserbase made no session: %v", err)
	case created.ID == "":
		return "", tools.Refuse("Browserbase answered without a session; the operator should check browser.api_url")
	}
	r.remoteID, s.key = created.ID, key
	return created.ConnectURL, b.remember(ctx, *r)
}

// release ends a session at Browserbase, with the key that ctx's profile has now.
// If that is gone or is not the session's account's, the key that rented the session serves.
func (s *Session) release(ctx context.Context) error {
	b, r := s.pool.browsers, s.record
	if r.remoteID == "" {
		return nil
	}
	request := func(key secrets.Value) (int, error) {
		return b.ask(ctx, http.MethodPost, r.apiURL+"/v1/sessions/"+url.PathEscape(r.remoteID), key.Reveal(), sessionRequest{r.projectID, "REQUEST_RELEASE"}, nil)
	}
	key, err := b.Secrets.Get(ctx, r.keySecret)
	status, useless := 0, err != nil
	if err == nil {
		status, err = request(key)
		useless = status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusNotFound
	}
	if first := s.key.Reveal(); useless && first != "" && first != key.Reveal() {
		status, err = request(s.key)
	}
	if over := status == http.StatusNotFound || status == http.StatusConflict || status == http.StatusGone; err != nil && !over {
		return fmt.Errorf("release session %s at Browserbase: %w", r.remoteID, err)
	}
	return nil
}
