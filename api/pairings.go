package api

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"bulkhead/api/internal/param"
	"bulkhead/gateway"
	"bulkhead/profiles"
)

type pairingApprovalInput struct {
	param.InProfile
	Body pairingApproval
}

type pairingApproval struct {
	Code string        `json:"code" minLength:"1" maxLength:"32"`
	Role profiles.Role `json:"role,omitempty" enum:"guest,member,owner" doc:"By default guest"`
}

type pairingDenialInput struct {
	param.InProfile
	Body pairingDenial
}

type pairingDenial struct {
	Code string `json:"code" minLength:"1" maxLength:"32"`
}

type ofPairing struct {
	param.InProfile
	Person string `path:"person" doc:"PLATFORM:USER_ID"`
}

func (s *Server) addPairings() {
	const path = profilePath + "/pairings"
	handle(s, route{method: http.MethodGet, path: path, summary: "List who is paired with the profile's bots, and who has asked", rule: forOwners("pairing.list")},
		func(ctx context.Context, in *profileList) (*answer[page[gateway.Pairing]], error) {
			found, err := s.options.Gateway.Pairings(ctx, in.From(), in.Limit+1)
			return reply(pageOf(found, in.Limit, func(p gateway.Pairing) string { return p.Person }), err)
		})
	handle(s, route{method: http.MethodPost, path: path + "/approve", summary: "Let in the stranger who has a code", rule: forOwners("pairing.approve").audited()},
		func(ctx context.Context, in *pairingApprovalInput) (*answer[gateway.Pairing], error) {
			return reply(s.decidePairing(ctx, in.Body.Code, cmp.Or(in.Body.Role, profiles.Guest)))
		})
	handle(s, route{method: http.MethodPost, path: path + "/deny", summary: "Turn away the stranger who has a code", rule: forOwners("pairing.deny").audited()},
		func(ctx context.Context, in *pairingDenialInput) (*answer[gateway.Pairing], error) {
			return reply(s.decidePairing(ctx, in.Body.Code, ""))
		})
	handle(s, route{method: http.MethodDelete, path: path + "/{person}", summary: "End a pairing at once, or forget a request or a denial", rule: forOwners("pairing.revoke").audited()},
		func(ctx context.Context, in *ofPairing) (*none, error) {
			err := s.options.Gateway.RevokePairing(ctx, in.Person)
			if err == nil {
				callOf(ctx).entry.Target = in.Person
			}
			return nil, err
		})
}

func (s *Server) decidePairing(ctx context.Context, code string, role profiles.Role) (gateway.Pairing, error) {
	decided, err := s.options.Gateway.DecidePairing(ctx, callOf(ctx).person().ID, code, role)
	callOf(ctx).entry.Target = strings.TrimSpace(decided.Person + " " + string(decided.Role))
	return decided, err
}
