package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"bulkhead/gateway"
	"bulkhead/profiles"
)

const (
	botSecret      = "TELEGRAM_BOT_TOKEN"
	ownModelSecret = "MODEL_KEY" // for a provider that has no usual name for its key
)

func providerNames() (names []string) {
	for _, preset := range profiles.Presets() {
		names = append(names, preset.Provider)
	}
	return names
}

// findPreset takes a provider's name, or its number in the list.
func findPreset(answer string) (profiles.Preset, bool) {
	for i, preset := range profiles.Presets() {
		if strings.EqualFold(answer, preset.Provider) || answer == number(i+1) {
			return preset, true
		}
	}
	return profiles.Preset{}, false
}

func providerFault(answer string) string {
	_, found := findPreset(answer)
	return unless(found, "a provider is one of "+strings.Join(providerNames(), ", ")+", or its number")
}

// question asks until check finds no fault. A fault never repeats the answer, which may be a misplaced key.
func (s *setup) question(ctx context.Context, label, usual string, check func(answer string) (fault string)) (string, error) {
	if usual != "" {
		label += " [" + usual + "]"
	}
	for {
		answer, err := s.ask(ctx, label+": ")
		if err != nil {
			return "", err
		}
		answer = cmp.Or(strings.TrimSpace(answer), usual)
		fault := check(answer)
		if fault == "" {
			return answer, nil
		}
		if !s.input.terminal { // the next line answers another question
			return "", fmt.Errorf("%s: %s", label, fault)
		}
		s.note("  %s", fault)
	}
}

func (s *setup) setUpModel(ctx context.Context) error {
	for again := false; ; again = true {
		oldSecret := s.keySecret
		if err := s.askModel(ctx, again); err != nil {
			return err
		}
		err := s.store(ctx)
		if err == nil && oldSecret != "" && oldSecret != s.keySecret {
			if err = s.api.call(ctx, http.MethodDelete, secretsPath(s.name, oldSecret), nil, nil); statusOf(err) == http.StatusNotFound {
				err = nil
			}
		}
		if err == nil && s.key != "" {
			err = s.api.putSecret(ctx, s.name, s.keySecret, s.key)
		}
		if done, err := s.try(ctx, "model", err); done || err != nil {
			return err
		}
	}
}

// askModel asks what no flag has answered, or on a second go everything, with the last answers as defaults.
func (s *setup) askModel(ctx context.Context, again bool) (err error) {
	answer := s.provider
	if again {
		s.note("\nEnter keeps the answer in brackets.")
	} else if answer == "" {
		s.note("\nModel providers, by number or name:")
		for i, name := range providerNames() {
			s.note("  %d. %s%s", i+1, name, map[string]string{"openai-compatible": " (any server with OpenAI's API)", "echo": " (offline; repeats what you write)"}[name])
		}
	}
	if answer == "" || again {
		if answer, err = s.question(ctx, "Provider", s.provider, providerFault); err != nil {
			return err
		}
	}
	preset, _ := findPreset(answer)
	if again && preset.Provider != s.provider { // above all, one provider's key must not go to another
		s.model, s.baseURL, s.key = "", "", ""
	}
	if s.provider, s.keySecret = preset.Provider, ""; s.provider == "echo" {
		return nil
	}
	selfHosted := preset.KeySecret == ""
	if s.baseURL == "" && selfHosted || s.baseURL != "" && again {
		if s.baseURL, err = s.question(ctx, "Base URL", cmp.Or(s.baseURL, preset.BaseURL), urlFault); err != nil {
			return err
		}
	}
	if s.model == "" || again {
		label := "Model"
		if preset.ExampleModel != "" && s.model == "" {
			label += " (such as " + preset.ExampleModel + ")"
		}
		if s.model, err = s.question(ctx, label, s.model, func(name string) string { return unless(name != "", "the model's name is needed") }); err != nil {
			return err
		}
	}
	if s.provider == "ollama" {
		return nil
	}
	return s.askKey(ctx, preset)
}

func (s *setup) askKey(ctx context.Context, preset profiles.Preset) error {
	label := "API key (hidden): "
	if s.key != "" {
		label = "API key (hidden; Enter keeps the last one): "
	} else if preset.KeySecret == "" {
		label = "API key (hidden; Enter if the server takes none): "
	}
	key, err := s.askHidden(ctx, label)
	if s.key, s.keySecret = cmp.Or(strings.TrimSpace(key), s.key), preset.KeySecret; s.key != "" {
		s.keySecret = cmp.Or(preset.KeySecret, ownModelSecret)
	}
	return err
}

// try checks a part that has been stored with the given result, and reports whether the user is done with it.
func (s *setup) try(ctx context.Context, part string, storing error) (done bool, err error) {
	if isRefusal(storing) && s.input.terminal && problemOf(storing).Code != "profile_exists" {
		s.note("  That was refused: %v", storing)
		return false, nil
	}
	if storing != nil {
		return false, storing
	}
	s.note("Checking %s...", map[string]string{"model": "the model", "telegram": "the bot"}[part])
	var findings page[gateway.Finding]
	if err := s.api.call(ctx, http.MethodPost, profilePath(s.name, "check")+"?part="+part, nil, &findings); err != nil {
		return false, err
	}
	if len(findings.Items) == 0 {
		return false, errors.New("the profile was changed by someone else during the set-up")
	}
	finding := findings.Items[0]
	if s.findings[part] = finding; finding.OK {
		s.note("  It works: %s", oneLine(finding.Detail))
		return true, nil
	}
	s.note("  It failed: %s", oneLine(finding.Detail))
	choice, err := s.question(ctx, "Enter it again (a), or keep it as it is (k)?", "a", func(answer string) string {
		return unless(slices.Contains([]string{"a", "again", "k", "keep"}, strings.ToLower(answer)), "answer a or k")
	})
	return strings.HasPrefix(strings.ToLower(choice), "k"), err
}

func (s *setup) setUpBot(ctx context.Context) error {
	s.note("\nA Telegram bot is optional. @BotFather makes one, and gives you its token.")
	for done, hasToken := false, false; !done; {
		token, err := s.askHidden(ctx, "Bot token (hidden; Enter for no bot): ")
		if err != nil {
			return err
		}
		token = strings.TrimSpace(token)
		if s.hasBot = token != ""; !s.hasBot {
			delete(s.findings, "telegram")
			if err := s.store(ctx); err != nil || !hasToken {
				return err
			}
			return s.api.call(ctx, http.MethodDelete, secretsPath(s.name, botSecret), nil, nil)
		}
		if err = s.store(ctx); err == nil {
			err = s.api.putSecret(ctx, s.name, botSecret, token)
			hasToken = hasToken || err == nil
		}
		if done, err = s.try(ctx, "telegram", err); err != nil {
			return err
		}
	}
	if s.owner != "" {
		return nil
	}
	var err error
	if s.owner, err = s.question(ctx, "Your Telegram user id (Enter if you do not know it)", "", ownerFault); err != nil {
		return err
	}
	return s.store(ctx)
}
