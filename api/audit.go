package api

import (
	"context"
	"net/http"

	"bulkhead/api/internal/param"
	"bulkhead/internal/audit"
	"bulkhead/profiles"
)

type auditQuery struct {
	Profile string `query:"profile" doc:"Only this name's entries, a deleted profile's included"`
	param.Paging
}

func (s *Server) addAudit() {
	handle(s, route{method: http.MethodGet, path: "/api/v1/audit", summary: "Read the audit log, newest first", rule: allow("audit.list")},
		func(ctx context.Context, in *auditQuery) (*answer[page[audit.Entry]], error) {
			return s.listAudit(ctx, in.Profile, "", in.Paging)
		})
	handle(s, route{method: http.MethodGet, path: profilePath + "/audit", summary: "Read a profile's audit log, newest first",
		rule: forOwners("profile.audit")},
		func(ctx context.Context, in *profileList) (*answer[page[audit.Entry]], error) {
			scope, err := profiles.From(ctx)
			if err != nil {
				return nil, err
			}
			return s.listAudit(ctx, scope.Name(), scope.ID(), in.Paging)
		})
}

func (s *Server) listAudit(ctx context.Context, profile, profileID string, query param.Paging) (*answer[page[audit.Entry]], error) {
	before, err := query.FromSeq()
	if err != nil {
		return nil, err
	}
	entries, err := s.options.Audit.List(ctx, profile, profileID, before, query.Limit+1)
	return reply(pageOf(entries, query.Limit, func(e audit.Entry) string { return seqCursor(e.ID) }), err)
}
