package api

import (
	"context"
	"net/http"

	"bulkhead/api/internal/param"
	"bulkhead/gateway"
	"bulkhead/internal/yamldoc"
	"bulkhead/profiles"
)

// setUpChoices is what a new profile can start from.
type setUpChoices struct {
	Providers []providerChoice `json:"providers" nullable:"false"`
	Templates []templateChoice `json:"templates" nullable:"false"`
}

type providerChoice struct {
	Provider     string `json:"provider"`
	BaseURL      string `json:"base_url,omitempty"`
	KeySecret    string `json:"key_secret,omitempty" doc:"The usual name of its key, if it needs one"`
	ExampleModel string `json:"example_model,omitempty"`
	Title        string `json:"title"`
	KeysPage     string `json:"keys_page,omitempty" doc:"Where a person gets a key"`
}

type templateChoice struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Timezone    string `json:"timezone"`
	Provider    string `json:"provider,omitempty"`
	Model       string `json:"model,omitempty"`
	KeySecret   string `json:"key_secret,omitempty" doc:"Which each profile sets for itself"`
}

type createProfileInput struct {
	RawBody []byte `contentType:"application/yaml"`
}

type ofBot struct {
	param.InProfile
	Platform string `path:"platform" enum:"telegram,discord,slack"`
}

type putBotInput struct {
	param.InProfile
	Platform string `path:"platform" enum:"telegram,discord,slack"`
	Body     botAccess
}

// botAccess has keys of channels.PLATFORM. One that is left out stays as it is, and an empty one goes back to its default.
type botAccess struct {
	APIURL         *string `json:"api_url,omitempty"`
	AppTokenSecret *string `json:"app_token_secret,omitempty" doc:"For Slack's Socket Mode"`
}

type checkBotInput struct {
	param.InProfile
	Platform string `path:"platform" enum:"telegram,discord,slack"`
	Body     botSecrets
}

type botSecrets struct {
	Secrets map[string]string `json:"secrets" maxProperties:"8" doc:"Values by name, which stand in for the stored ones during this call"`
}

func (s *Server) addSetUp() {
	const botPath = profilePath + "/bots/{platform}"
	handle(s, route{method: http.MethodGet, path: "/api/v1/set-up", summary: "List the providers and templates that a new profile can start from", rule: allow("set_up.choices")},
		func(context.Context, *none) (*answer[setUpChoices], error) { return reply(s.setUpChoices(), nil) })
	handle(s, route{method: http.MethodPost, path: "/api/v1/profiles", summary: "Create a profile from a YAML or JSON document, unless its name is taken",
		status: http.StatusCreated, maxBody: yamldoc.MaxBytes, rule: allow("profile.create").audited()}, s.createProfile)
	handle(s, route{method: http.MethodPut, path: botPath, summary: "Add a bot to a profile's document or change its address, and keep all else", rule: allow("bot.put").audited()},
		func(ctx context.Context, in *putBotInput) (*none, error) {
			keys := map[string]string{}
			for key, value := range map[string]*string{"api_url": in.Body.APIURL, "app_token_secret": in.Body.AppTokenSecret} {
				if value != nil {
					keys[key] = *value
				}
			}
			return nil, s.editBot(ctx, ofBot{in.InProfile, in.Platform}, keys)
		})
	// Any node answers, since relaying to the holder would put the tokens into the database.
	handle(s, route{method: http.MethodPost, path: botPath + "/check", summary: "Try a bot with other tokens, and store nothing", rule: allow("bot.check").inProfile()},
		func(ctx context.Context, in *checkBotInput) (*answer[gateway.Finding], error) {
			return reply(s.options.Gateway.CheckBot(ctx, in.Platform, in.Body.Secrets))
		})
	handle(s, route{method: http.MethodDelete, path: botPath, summary: "Take a bot out of a profile's document; its secrets stay", rule: allow("bot.delete").audited()},
		func(ctx context.Context, in *ofBot) (*none, error) { return nil, s.editBot(ctx, *in, nil) })
}

func (s *Server) setUpChoices() setUpChoices {
	choices := setUpChoices{Templates: []templateChoice{}}
	for _, preset := range profiles.Presets() {
		choices.Providers = append(choices.Providers, providerChoice(preset))
	}
	for _, info := range s.options.Registry.List() {
		if t := info.Settings; t != nil && t.Template {
			choices.Templates = append(choices.Templates, templateChoice{info.Name, t.Description, t.Timezone, t.Model.Provider, t.Model.Name, t.Model.APIKeySecret})
		}
	}
	return choices
}

func (s *Server) createProfile(ctx context.Context, in *createProfileInput) (*answer[profileView], error) {
	name, err := s.options.Registry.Create(ctx, in.RawBody)
	if err != nil {
		return nil, err
	}
	if info, err := s.options.Registry.Get(name); err == nil {
		entry := &callOf(ctx).entry
		entry.Profile, entry.ProfileID, entry.Target = name, info.ID, name
	}
	return reply(s.viewOf(ctx, name))
}

func (s *Server) editBot(ctx context.Context, bot ofBot, keys map[string]string) error {
	callOf(ctx).entry.Target = bot.Platform
	return s.options.Registry.EditChannel(ctx, bot.Profile, bot.Platform, keys)
}
