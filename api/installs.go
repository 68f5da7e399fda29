package api

import (
	"context"
	"net/http"

	"bulkhead/api/internal/param"
	"bulkhead/internal/install"
	"bulkhead/internal/tokens"
)

type installInput struct {
	param.InProfile
	Body *installOrder
}

type installOrder struct {
	Name  string `json:"name,omitempty" doc:"One entry of installs; without it, all"`
	Force bool   `json:"force,omitempty" doc:"Also download what is installed, such as to follow latest"`
}

func (s *Server) addInstalls() {
	const path = profilePath + "/installs"
	list := func(ctx context.Context, _ *param.InProfile) (*answer[page[install.Program]], error) {
		all, err := s.options.Installer.Status(ctx)
		return reply(onePage(all), err)
	}
	handle(s, route{method: http.MethodGet, path: path, summary: "List a profile's installs, with their progress",
		rule: allow("install.list", tokens.Viewer, tokens.Owner).inProfile().atHolder()}, list)
	handle(s, route{method: http.MethodPost, path: path, status: http.StatusAccepted, summary: "Start installs now, whatever their back-off",
		rule: forOwners("install.start").audited().atHolder()},
		func(ctx context.Context, in *installInput) (*answer[page[install.Program]], error) {
			order := orEmpty(in.Body)
			if err := s.options.Installer.Install(ctx, order.Name, order.Force); err != nil {
				return nil, err
			}
			return list(ctx, nil)
		})
}
