package api

import (
	"context"
	"net/http"
	"slices"

	"bulkhead/api/internal/param"
	"bulkhead/internal/tokens"
	"bulkhead/internal/usage"
)

type profileUsageQuery struct {
	param.InProfile
	param.Usage
}

type topUpInput struct {
	param.InProfile
	Body usage.TopUp
}

func (s *Server) addUsage() {
	handle(s, route{method: http.MethodGet, path: "/api/v1/usage", summary: "Report the tokens and cost of every profile", rule: allow("usage.list", tokens.Viewer)},
		func(ctx context.Context, in *param.Usage) (*answer[page[usage.Row]], error) {
			return reply(listUsage(ctx, *in, s.options.Usage.ReportAll))
		})
	handle(s, route{method: http.MethodGet, path: profilePath + "/usage", summary: "Report a profile's tokens and cost",
		rule: allow("profile.usage", tokens.Viewer, tokens.Owner).inProfile().atHolder()},
		func(ctx context.Context, in *profileUsageQuery) (*answer[page[usage.Row]], error) {
			return reply(listUsage(ctx, in.Usage, s.options.Usage.Report))
		})
	handle(s, route{method: http.MethodPost, path: profilePath + "/top-ups", summary: "Add to a cap, or to a person's allowance, until it resets",
		rule: forOwners(usage.TopUpAction).atHolder().audited()},
		func(ctx context.Context, in *topUpInput) (*answer[usage.ToppedUp], error) {
			done, err := s.options.Usage.TopUp(ctx, in.Body, callOf(ctx).token.Role == tokens.Admin)
			if err == nil {
				callOf(ctx).entry.Target = done.Target()
			}
			return reply(done, err)
		})
	handle(s, route{method: http.MethodGet, path: profilePath + "/allowances", summary: "List the people whose allowance has run low today",
		rule: allow("profile.allowances", tokens.Viewer, tokens.Owner).inProfile().atHolder()},
		func(ctx context.Context, in *profileList) (*answer[page[usage.PersonSpend]], error) {
			people, err := s.options.Usage.RunningLow(ctx)
			after := in.From()
			people = slices.DeleteFunc(people, func(p usage.PersonSpend) bool { return p.Person <= after })
			return reply(pageOf(people, in.Limit, func(p usage.PersonSpend) string { return p.Person }), err)
		})
}

func listUsage(ctx context.Context, in param.Usage, report func(context.Context, usage.Query, int64, int) ([]usage.Row, error)) (none page[usage.Row], err error) {
	query, err := usage.ParseQuery(in.First, in.Last, in.By)
	if err != nil {
		return none, err
	}
	skip, err := in.FromSeq()
	if err != nil {
		return none, err
	}
	rows, err := report(ctx, query, skip, in.Limit+1)
	return pageOf(rows, in.Limit, func(usage.Row) string { return seqCursor(skip + int64(in.Limit)) }), err
}
