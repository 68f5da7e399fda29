package api

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"

	"bulkhead/api/internal/param"
	"bulkhead/gateway"
	"bulkhead/internal/tokens"
	"bulkhead/internal/yamldoc"
	"bulkhead/profiles"
)

const profilePath = "/api/v1/profiles/{p}"

type profileList struct {
	param.InProfile
	param.Paging
}

// profileView is a profile's document with one more key, status, which PUT ignores.
type profileView map[string]any

func (s *Server) addProfiles() {
	readers := []tokens.Role{tokens.Viewer, tokens.Owner}
	handle(s, route{method: http.MethodGet, path: "/api/v1/profiles", summary: "List the profiles' documents, each with its status",
		rule: allow("profile.list", readers...)}, s.listProfiles)
	handle(s, route{method: http.MethodGet, path: profilePath, summary: "Get a profile's document with its status; an owner gets only the status",
		rule: allow("profile.get", readers...).inProfile()},
		func(ctx context.Context, _ *param.InProfile) (*answer[profileView], error) { return reply(s.view(ctx)) })
	handle(s, route{method: http.MethodGet, path: profilePath + "/status", summary: "Get a profile's status",
		rule: allow("profile.status", readers...).inProfile()},
		func(ctx context.Context, _ *param.InProfile) (*answer[gateway.Status], error) {
			return reply(s.options.Gateway.Status(ctx))
		})
	handle(s, route{method: http.MethodGet, path: profilePath + "/effective", summary: "List a profile's effective settings and where each comes from",
		rule: allow("profile.explain", tokens.Viewer)},
		func(_ context.Context, in *param.InProfile) (*answer[page[profiles.Value]], error) {
			values, err := s.options.Registry.Explain(in.Profile)
			return reply(onePage(values), err)
		})
	handle(s, route{method: http.MethodGet, path: profilePath + "/document", summary: "Get a profile's document for editing, with its version and what it inherits",
		rule: allow("profile.document", tokens.Viewer)}, s.editProfile)
	handle(s, route{method: http.MethodPut, path: profilePath, summary: "Create or replace a profile from a YAML or JSON document",
		maxBody: yamldoc.MaxBytes, rule: allow("profile.put").audited()}, s.putProfile)
	handle(s, route{method: http.MethodPost, path: "/api/v1/apply", summary: "Apply each sound document of a file, and report on all",
		maxBody: profiles.MaxFileBytes, rule: allow("profile.apply").audited()}, s.apply)
	handle(s, route{method: http.MethodDelete, path: profilePath, summary: "Delete a profile with its secrets, tokens and sessions",
		rule: allow("profile.delete").audited().atHolder()}, s.deleteProfile)
	for verb, summary := range map[string]string{"pause": "Stop taking messages; nothing stored is lost", "resume": "Take messages again"} {
		handle(s, route{method: http.MethodPost, path: profilePath + "/" + verb, summary: summary, rule: allow("profile." + verb).audited()},
			func(ctx context.Context, in *param.InProfile) (*answer[profileView], error) {
				if err := s.options.Registry.SetPaused(ctx, in.Profile, verb == "pause"); err != nil {
					return nil, err
				}
				return reply(s.viewOf(ctx, in.Profile))
			})
	}
	handle(s, route{method: http.MethodPost, path: profilePath + "/check", summary: "Try a profile's models, MCP servers and bots with real calls",
		rule: forOwners("profile.check").atHolder()},
		func(ctx context.Context, in *checkInput) (*answer[page[gateway.Finding]], error) {
			findings, err := s.options.Gateway.Check(ctx, in.Part)
			return reply(onePage(findings), err)
		})
}

type checkInput struct {
	param.InProfile
	Part string `query:"part" pattern:"^(model|fallbacks\\[[0-9]+\\]|mcp_servers\\..+|transcription|sandbox|telegram|discord|slack)$" doc:"Only this part"`
}

func (s *Server) viewOf(ctx context.Context, name string) (profileView, error) {
	s.options.Node.Settle(ctx) // so that the status shows the change
	ctx, err := s.options.Registry.Enter(ctx, name)
	if err != nil {
		return nil, err
	}
	return s.view(ctx)
}

func (s *Server) view(ctx context.Context) (profileView, error) {
	status, err := s.options.Gateway.Status(ctx)
	if err != nil {
		return nil, err
	}
	return viewWith(ctx, status)
}

func viewWith(ctx context.Context, status gateway.Status) (profileView, error) {
	scope, err := profiles.From(ctx)
	if err != nil {
		return nil, err
	}
	view := profileView{}
	// A document that cannot be read is left out, and the status says why.
	var fields map[string]json.RawMessage
	if !callOf(ctx).token.Role.Bound() && json.Unmarshal(scope.Info().Document, &fields) == nil {
		for key, value := range fields {
			view[key] = value
		}
	}
	view["name"], view["status"] = scope.Name(), status
	return view, nil
}

func (s *Server) listProfiles(ctx context.Context, in *param.Paging) (*answer[page[profileView]], error) {
	token := callOf(ctx).token
	infos := slices.DeleteFunc(s.options.Registry.List(), func(info *profiles.Info) bool {
		return info.Name <= in.From() || token.Role.Bound() && info.ID != token.ProfileID
	})
	listed := pageOf(infos, in.Limit, func(info *profiles.Info) string { return info.Name })
	views := page[profileView]{Items: []profileView{}, Next: listed.Next}
	// One that is deleted meanwhile is left out.
	var each []context.Context
	for _, info := range listed.Items {
		if own, err := s.options.Registry.EnterID(ctx, info.ID); err == nil {
			each = append(each, own)
		}
	}
	statuses, err := s.options.Gateway.Statuses(each)
	for i, status := range statuses {
		if status == nil {
			continue
		}
		if view, err := viewWith(each[i], *status); err == nil {
			views.Items = append(views.Items, view)
		}
	}
	return reply(views, err)
}

type editableProfile struct {
	profiles.Editable
	Providers []providerDefaults `json:"providers" nullable:"false"`
}

type providerDefaults struct {
	Provider  string `json:"provider"`
	BaseURL   string `json:"base_url,omitempty"`
	KeySecret string `json:"api_key_secret,omitempty"`
}

func (s *Server) editProfile(_ context.Context, in *param.InProfile) (*answer[editableProfile], error) {
	editable, err := s.options.Registry.Edit(in.Profile)
	result := editableProfile{Editable: editable}
	for _, p := range profiles.Presets() {
		result.Providers = append(result.Providers, providerDefaults{p.Provider, p.BaseURL, p.KeySecret})
	}
	return reply(result, err)
}

type putProfileInput struct {
	param.InProfile
	Version string `query:"if_version" doc:"Refuse unless the document still has this version"`
	RawBody []byte `contentType:"application/yaml"`
}

func (s *Server) putProfile(ctx context.Context, in *putProfileInput) (*answer[profileView], error) {
	var err error
	if in.Version == "" {
		_, err = s.options.Registry.Put(ctx, in.Profile, in.RawBody)
	} else {
		_, err = s.options.Registry.PutOver(ctx, in.Profile, in.Version, in.RawBody)
	}
	if err != nil {
		return nil, err
	}
	if info, err := s.options.Registry.Get(in.Profile); err == nil {
		callOf(ctx).entry.ProfileID = info.ID
	}
	return reply(s.viewOf(ctx, in.Profile))
}

type applyInput struct {
	DryRun  bool   `query:"dry_run" doc:"Only report"`
	RawBody []byte `contentType:"application/yaml"`
}

func (s *Server) apply(ctx context.Context, in *applyInput) (*answer[page[profiles.Applied]], error) {
	results, err := s.options.Registry.Apply(ctx, in.RawBody, in.DryRun)
	if err != nil {
		return nil, err
	}
	if in.DryRun {
		callOf(ctx).entry.Target = "dry run"
	} else {
		s.options.Audit.RecordApplied(ctx, callOf(ctx).entry.Actor, results)
	}
	return reply(onePage(results), nil)
}

func (s *Server) deleteProfile(ctx context.Context, in *param.InProfile) (*none, error) {
	if err := s.options.Registry.Delete(ctx, in.Profile); err != nil {
		return nil, err
	}
	// Not the request's context: the rows must go even if the client does.
	if err := s.options.DB.Purge(s.root); err != nil {
		s.options.Log.ErrorContext(ctx, "cannot remove a deleted profile's rows; the next start will", "error", err)
	}
	return nil, nil
}
