package api

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"bulkhead/api/internal/param"
	"bulkhead/gateway"
	"bulkhead/internal/sandbox"
	"bulkhead/internal/tokens"
	"bulkhead/internal/usage"
	"bulkhead/profiles"
)

// glance is a profile without its document, which can be large.
type glance struct {
	Name   string         `json:"name"`
	Model  string         `json:"model,omitempty"`
	Status gateway.Status `json:"status" doc:"Without sandbox"`
}

type activityQuery struct {
	Days int `query:"days" minimum:"1" maximum:"366" default:"14"`
}

type profileActivityQuery struct {
	param.InProfile
	Days int `query:"days" minimum:"1" maximum:"366" default:"14"`
}

func (s *Server) addOverview() {
	handle(s, route{method: http.MethodGet, path: "/api/v1/overview", summary: "List each profile's model and status, without its document",
		rule: allow("overview.list", tokens.Viewer)}, s.listGlances)
	handle(s, route{method: http.MethodGet, path: "/api/v1/activity", summary: "Count the turns, tokens and cost of all profiles by day",
		rule: allow("activity.list", tokens.Viewer)},
		func(ctx context.Context, in *activityQuery) (*answer[page[usage.Day]], error) {
			days, err := s.options.Usage.ActivityOfAll(ctx, s.options.Registry.List(), in.Days)
			return reply(pageOf(days, len(days), nil), err)
		})
	handle(s, route{method: http.MethodGet, path: profilePath + "/activity", summary: "Count a profile's turns, tokens and cost by day",
		rule: allow("profile.activity", tokens.Viewer, tokens.Owner).inProfile().atHolder()},
		func(ctx context.Context, in *profileActivityQuery) (*answer[page[usage.Day]], error) {
			days, err := s.options.Usage.Activity(ctx, in.Days)
			return reply(pageOf(days, len(days), nil), err)
		})
}

func (s *Server) listGlances(ctx context.Context, in *param.Paging) (*answer[page[glance]], error) {
	infos := slices.DeleteFunc(s.options.Registry.List(), func(info *profiles.Info) bool { return info.Name <= in.From() })
	listed := pageOf(infos, in.Limit, func(info *profiles.Info) string { return info.Name })
	var each []context.Context
	var entered []*profiles.Info
	for _, info := range listed.Items {
		if own, err := s.options.Registry.EnterID(ctx, info.ID); err == nil { // one that is deleted meanwhile is left out
			each, entered = append(each, own), append(entered, info)
		}
	}
	statuses, err := s.options.Gateway.Statuses(each)
	glances := page[glance]{Items: make([]glance, 0, len(statuses)), Next: listed.Next}
	for i, status := range statuses {
		if status == nil {
			continue
		}
		status.Sandbox = sandbox.Status{}
		one := glance{Name: entered[i].Name, Status: *status}
		if settings := entered[i].Settings; settings != nil {
			one.Model = cmp.Or(settings.Model.Name, settings.Model.Provider)
		}
		glances.Items = append(glances.Items, one)
	}
	return reply(glances, err)
}
