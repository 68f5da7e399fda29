package api

import (
	"slices"

	"bulkhead/internal/tokens"
)

// rule says who may use a route. The zero rule lets nobody in.
type rule struct {
	action  string // in the audit log and the OpenAPI document
	public  bool
	roles   []tokens.Role // besides admin
	scoped  bool          // the handler runs in the scope of the profile {p}
	changes bool          // it is audited even when it succeeds
	maxBody int64
	held    bool // it needs what only the node that holds {p} has in memory
}

func allow(action string, roles ...tokens.Role) rule { return rule{action: action, roles: roles} }
func open(action string) rule                        { return rule{action: action, public: true} }

// forOwners and forTalkers are the usual rules of a profile's routes.
func forOwners(action string) rule  { return allow(action, tokens.Owner).inProfile() }
func forTalkers(action string) rule { return allow(action, tokens.Owner, tokens.Chat).inProfile() }

func (r rule) inProfile() rule { r.scoped = true; return r }
func (r rule) atHolder() rule  { r.held = true; return r }
func (r rule) audited() rule   { r.changes = true; return r }

func (r rule) admits(role tokens.Role) bool {
	return r.action != "" && (role == tokens.Admin || slices.Contains(r.roles, role))
}

func (r rule) describe() string {
	if r.public {
		return "Needs no token."
	}
	if r.action == "" {
		return "The route has no access rule, so nobody may."
	}
	roles := string(tokens.Admin)
	for _, role := range r.roles {
		roles += ", " + string(role)
	}
	return "Roles: " + roles + "."
}
