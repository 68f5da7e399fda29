package api

import (
	"context"
	"net/http"

	"bulkhead/api/internal/param"
	"bulkhead/internal/approvals"
	"bulkhead/internal/audit"
	"bulkhead/internal/fault"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

const actionDecide = "approval.decide"

type ofApproval struct {
	param.InProfile
	ID string `path:"id"`
}

type decisionInput struct {
	param.InProfile
	ID   string `path:"id"`
	Body ownersDecision
}

type ownersDecision struct {
	Decision approvals.Decision `json:"decision" enum:"once,session,always,deny"`
}

func (s *Server) addApprovals() {
	const pending, standing = profilePath + "/approvals", profilePath + "/standing-approvals"
	handle(s, route{method: http.MethodGet, path: pending, summary: "List the calls that wait for an owner", rule: forOwners("approval.list")},
		func(ctx context.Context, in *profileList) (*answer[page[approvals.Approval]], error) {
			found, err := approvals.Pending(s.options.DB.Read(ctx), in.From(), in.Limit+1)
			return reply(pageOf(found, in.Limit, func(a approvals.Approval) string { return a.ID }), err)
		})
	handle(s, route{method: http.MethodGet, path: pending + "/{id}", summary: "Read an approval, pending or not", rule: forOwners("approval.get")},
		func(ctx context.Context, in *ofApproval) (*answer[approvals.Approval], error) {
			return reply(approvals.Get(s.options.DB.Read(ctx), in.ID))
		})
	handle(s, route{method: http.MethodPost, path: pending + "/{id}", summary: "Approve or deny a call; the first decision wins", rule: forOwners(actionDecide).audited()},
		func(ctx context.Context, in *decisionInput) (*answer[approvals.Approval], error) {
			return reply(s.decide(ctx, callOf(ctx).person(), in.ID, in.Body.Decision))
		})
	handle(s, route{method: http.MethodGet, path: standing, summary: "List what is approved for a session or always", rule: forOwners("approval.list_standing")},
		func(ctx context.Context, in *profileList) (*answer[page[approvals.Standing]], error) {
			found, err := approvals.ListStanding(s.options.DB.Read(ctx), in.From(), in.Limit+1)
			return reply(pageOf(found, in.Limit, func(s approvals.Standing) string { return s.ID }), err)
		})
	handle(s, route{method: http.MethodDelete, path: standing + "/{id}", summary: "Revoke a standing approval", rule: forOwners("approval.revoke").audited()},
		func(ctx context.Context, in *ofApproval) (*none, error) {
			return nil, s.options.DB.Write(ctx, func(tx *store.Tx) error { return approvals.Revoke(tx, in.ID) })
		})
}

func (s *Server) decide(ctx context.Context, by profiles.Person, id string, decision approvals.Decision) (decided approvals.Approval, err error) {
	err = s.options.DB.Write(ctx, func(tx *store.Tx) (err error) {
		decided, err = s.options.Approvals.Decide(ctx, tx, by, id, decision)
		return err
	})
	return decided, err
}

// approve sends its own refusals, which name the approval and are counted by the audit log.
func (c *socket) approve(ctx context.Context, cmd command) error {
	scope, err := profiles.From(ctx)
	if err != nil {
		return err
	}
	by, answer := scope.Run().Person, frame{Type: "ack", Session: cmd.Session, eventDetail: eventDetail{ID: cmd.ID, Approval: cmd.Approval}}
	decided, err := c.server.decide(ctx, by, cmd.Approval, approvals.Decision(cmd.Decision))
	if refusal := fault.As(err); refusal != nil {
		c.server.options.Audit.Refuse(ctx, by.ID, audit.Entry{
			Actor: by.ID, Action: actionDecide, ProfileID: scope.ID(), Profile: scope.Name(), Target: decided.ID, Code: refusal.Code,
		})
		answer.Type, answer.Status, answer.Code, answer.Text = "error", int(refusal.Kind), refusal.Code, refusal.Message
	} else if err != nil {
		return err
	}
	c.out.send(answer)
	return nil
}
