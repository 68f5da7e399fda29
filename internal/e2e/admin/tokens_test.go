package admin_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"bulkhead/internal/e2e"
)

func TestTokenIsStoredOnlyHashedAndEndsWhenRevoked(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		s.Start().PutProfile("acme", echo)
		owner, id := s.Issue("owner", "acme")
		kept, _ := s.Issue("owner", "acme")
		sum := sha256.Sum256([]byte(owner.Token))
		holds(t, "the database", rows(t, s), string(sum[:]))

		// The value in the id's place is an easy slip, and must not end up in the audit log.
		s.Do("DELETE", "/api/v1/tokens/"+owner.Token, nil).WantProblem(404, "token_not_found")
		lacks(t, "the server's traces", traces(t, s)+s.Do("GET", "/api/v1/tokens", nil).Want(200, id).Body, owner.Token, e2e.AdminToken)

		socket := owner.Socket("acme")
		socket.Write(e2e.Frame{Type: "ping"})
		socket.ReadUntil("pong")
		s.Do("DELETE", "/api/v1/tokens/"+id, nil).Want(204)
		owner.Send("acme", "s", "", "hello").WantProblem(401, "unauthenticated")
		if _, err := socket.TryRead(); !websocket.IsCloseError(err, websocket.ClosePolicyViolation) {
			t.Errorf("the revoked token's socket: got %v, want the close code 1008", err)
		}

		s.Kill()
		s.Start().As(owner.Token).Send("acme", "s", "", "hello").Want(401)
		s.As(kept.Token).Send("acme", "s", "", "hello").Want(202)
	})
}

func TestRevokedTokenGetsNoReplyThatItWasWaitingFor(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		models, release := startGatedModel(t)
		s.Start().PutProfile("acme", on(models))
		chat, id := s.Issue("chat", "acme")
		answered := make(chan e2e.Response, 1)
		go func() {
			answer, _ := chat.Try("POST", at("acme", "sessions/s/messages?wait=true"), `{"text": "slow"}`)
			answered <- answer
		}()
		awaitRequest(t, models, "slow")
		s.Do("DELETE", "/api/v1/tokens/"+id, nil).Want(204)
		close(release)
		e2e.Equal(t, "the status", (<-answered).Status, 401)
	})
}

func TestTokenDiesWithItsProfile(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		s.Start().PutProfile("acme", echo)
		owner, id := s.Issue("owner", "acme")
		owner.Status("acme")
		s.Do("DELETE", at("acme"), nil).Want(204)
		s.PutProfile("acme", echo)
		owner.Do("GET", at("acme", "status"), nil).WantProblem(401, "unauthenticated")
		lacks(t, "the list", s.Do("GET", "/api/v1/tokens", nil).Want(200).Body, id)
	})
}

func TestTokenNeedsARoleThatFitsItsProfile(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, "").Start()
	s.PutProfile("acme", echo)
	s.Do("POST", "/api/v1/tokens", `{"role": "owner"}`).WantProblem(422, "profile_required")
	s.Do("POST", "/api/v1/tokens", `{"role": "viewer", "profile": "acme"}`).WantProblem(422, "profile_not_allowed")
	s.Do("POST", "/api/v1/tokens", `{"role": "chat", "profile": "ghost"}`).WantProblem(404, "profile_not_found")
	s.Do("POST", "/api/v1/tokens", `{"role": "root"}`).WantProblem(422, "invalid_request", "body.role", "viewer")
	e2e.Equal(t, "tokens", len(e2e.Items[any](s.Do("GET", "/api/v1/tokens", nil))), 0)
}

// auditLines returns a log oldest first, one entry on a line.
func auditLines(client *e2e.Client, path string) (lines string) {
	for _, e := range e2e.Items[struct{ Actor, Action, Profile, Target, Outcome, Code string }](client.Do("GET", path, nil)) {
		lines = strings.Join(strings.Fields(fmt.Sprintln(e.Actor, e.Action, e.Profile, e.Target, e.Outcome, e.Code)), " ") + "\n" + lines
	}
	return lines
}

func TestAuditLogHasChangesAndRefusalsAndNoValues(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		s.Start().PutProfile("acme", echo+"soul: the-soul-text")
		s.PutProfile("rival", echo)
		owner, id := s.Issue("owner", "acme")
		owner.SetSecret("acme", "KEY", "the-secret-value")
		owner.Do("PUT", at("acme", "secrets", "sk-value-as-a-name"), secret("KEY")).Want(422)
		owner.Ask("acme", "s", "the-message-text")
		owner.Do("DELETE", at("acme"), nil).Want(403)
		owner.Do("GET", at("rival", "secrets"), nil).Want(404)
		s.As("the-wrong-token").Do("GET", "/api/v1/tokens", nil).Want(401)
		s.As("the-wrong-token").Do("GET", "/elsewhere", nil).Want(401)
		s.Do("PUT", at("acme"), "sole: x").Want(422)
		e2e.Equal(t, "the owner's view has another profile", strings.Contains(auditLines(owner, at("acme", "audit")), "rival"), false)
		s.Do("DELETE", at("acme"), nil).Want(204)

		e2e.Equal(t, "the log", auditLines(s.Client, "/api/v1/audit"), strings.ReplaceAll(`token:built-in profile.put acme done
token:built-in profile.put rival done
token:built-in token.create acme ID done
token:ID secret.set acme KEY done
token:ID secret.set acme refused invalid_secret_name
token:ID profile.delete acme refused forbidden
token:ID secret.list rival refused other_profile
anonymous token.list refused unauthenticated
anonymous unknown_route refused unauthenticated
token:built-in profile.put acme refused invalid_document
token:built-in profile.delete acme done
`, "ID", id))
		lacks(t, "the audit table and the log", rows(t, s)+s.Log(), "the-soul-text", "the-secret-value", "sk-value-as-a-name", "the-message-text", "the-wrong-token")
		e2e.Equal(t, "refusals counted", s.Metric("bulkhead_refusals_total"), 6)

		s.PutProfile("acme", echo)
		e2e.Equal(t, "a namesake's log", auditLines(s.Client, at("acme", "audit")), "token:built-in profile.put acme done\n")
		holds(t, "the name's log", auditLines(s.Client, "/api/v1/audit?profile=acme"), "profile.delete acme done")
	})
}

func TestChangeThatCannotBeAuditedIsNotMade(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		s.Start().Execute(`ALTER TABLE audit RENAME TO elsewhere`)
		s.Do("PUT", at("acme"), echo).WantProblem(503, "database_unavailable")
		s.Do("GET", at("acme"), nil).Want(404)
	})
}
