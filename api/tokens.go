package api

import (
	"context"
	"net/http"

	"bulkhead/api/internal/param"
	"bulkhead/internal/fault"
	"bulkhead/internal/tokens"
)

type tokenRequest struct {
	Name    string      `json:"name,omitempty" maxLength:"200" doc:"What it is for"`
	Role    tokens.Role `json:"role" enum:"admin,viewer,metrics,owner,chat"`
	Profile string      `json:"profile,omitempty" doc:"For the roles owner and chat"`
}

type issuedToken struct {
	tokens.Token
	Value string `json:"token" doc:"Shown only here"`
}

type ofToken struct {
	ID string `path:"id"`
}

func (s *Server) addTokens() {
	handle(s, route{method: http.MethodPost, path: "/api/v1/tokens", summary: "Issue a token", status: http.StatusCreated, rule: allow("token.create").audited()}, s.issueToken)
	handle(s, route{method: http.MethodGet, path: "/api/v1/tokens", summary: "List the tokens, without their values", rule: allow("token.list")},
		func(ctx context.Context, in *param.Paging) (*answer[page[tokens.Token]], error) {
			found, err := s.options.Tokens.List(ctx, in.From(), in.Limit+1)
			return reply(pageOf(found, in.Limit, func(t tokens.Token) string { return t.ID }), err)
		})
	handle(s, route{method: http.MethodDelete, path: "/api/v1/tokens/{id}", summary: "Revoke a token and close its sockets", rule: allow("token.revoke").audited()},
		func(ctx context.Context, in *ofToken) (*none, error) { return nil, s.options.Tokens.Revoke(ctx, in.ID) })
}

func (s *Server) issueToken(ctx context.Context, in *struct{ Body tokenRequest }) (*answer[issuedToken], error) {
	token := tokens.Token{Name: in.Body.Name, Role: in.Body.Role, Profile: in.Body.Profile}
	switch {
	case token.Role.Bound() && token.Profile == "":
		return nil, fault.New(fault.Invalid, "profile_required", "a token with the role %s belongs to one profile; name it", token.Role)
	case !token.Role.Bound() && token.Profile != "":
		return nil, fault.New(fault.Invalid, "profile_not_allowed", "a token with the role %s reaches every profile; leave the profile out, or use the role owner or chat", token.Role)
	case token.Role.Bound():
		info, err := s.options.Registry.Get(token.Profile)
		if err != nil {
			return nil, err
		}
		token.ProfileID = info.ID
	}
	value, err := s.options.Tokens.Issue(ctx, &token)
	entry := &callOf(ctx).entry
	entry.Profile, entry.ProfileID, entry.Target = token.Profile, token.ProfileID, token.ID
	return reply(issuedToken{Token: token, Value: value.Reveal()}, err)
}
