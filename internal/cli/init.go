package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"bulkhead/gateway"
	"bulkhead/profiles"
)

const undoTimeout = 30 * time.Second

// setup is the state of `bulkhead init`. A check needs a stored profile, so it stores one as it
// goes, and deletes it again if the user leaves half-way.
type setup struct {
	*invocation
	name, provider, model, baseURL, telegramURL, owner string

	key, keySecret string
	hasBot         bool
	stored         bool
	findings       map[string]gateway.Finding
}

func (v *invocation) newInit() *cobra.Command {
	s := &setup{invocation: v, findings: map[string]gateway.Finding{}}
	cmd := &cobra.Command{
		Use: "init", Short: "Set up a profile step by step, and talk to it",
		Long: `Ask for a model, its key and optionally a Telegram bot, try each with a real call, and start a chat.

A flag answers its question. The other answers may be piped in, one on each line, and any lines
after them go to the chat. Leaving half-way saves nothing. With --json there is no chat.`,
		Example: `  bulkhead init
  printf '%s\n\n' "$KEY" | bulkhead init --name acme --provider openai --model gpt-4.1-mini`,
		Args: takes(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
	}
	cmd.RunE = v.run(func(ctx context.Context, _ []string) error {
		if err := s.checkFlags(); err != nil {
			return err
		}
		v.api.create = true
		if err := s.interview(ctx); err != nil {
			return s.undo(cmd.Context(), err)
		}
		s.explainNextSteps()
		if v.json {
			v.result(map[string]any{"name": s.name, "checks": s.findings})
			return nil
		}
		return v.chat(cmd.Context(), s.name, defaultSession)
	})
	flags := cmd.Flags()
	flags.StringVar(&s.name, "name", "", "the new profile's `name`")
	flags.StringVar(&s.provider, "provider", "", "the model's `provider`: "+strings.Join(providerNames(), ", "))
	flags.StringVar(&s.model, "model", "", "the model's `name`")
	flags.StringVar(&s.baseURL, "base-url", "", "the `URL` of the model's API, in place of the provider's own")
	flags.StringVar(&s.telegramURL, "telegram-api-url", "", "the `URL` of a Bot API server, in place of Telegram's own")
	flags.StringVar(&s.owner, "owner", "", "your Telegram user `id`")
	completeFlag(cmd, "provider", oneOf(providerNames()...))
	return cmd
}

func (s *setup) checkFlags() error {
	for _, flag := range []struct {
		name, value string
		check       func(string) string
	}{
		{"name", s.name, nameFault}, {"provider", s.provider, providerFault}, {"base-url", s.baseURL, urlFault},
		{"telegram-api-url", s.telegramURL, urlFault}, {"owner", s.owner, ownerFault},
	} {
		if fault := flag.check(flag.value); flag.value != "" && fault != "" {
			return usagef("--%s: %s", flag.name, fault)
		}
	}
	return nil
}

func (s *setup) interview(ctx context.Context) error {
	info, err := s.api.server(ctx)
	if err != nil {
		return err
	}
	if info.Token.Role != "admin" {
		return fmt.Errorf("making a profile needs an admin token, and this one has the role %s", info.Token.Role)
	}
	if err := s.chooseName(ctx); err != nil {
		return err
	}
	if err := s.setUpModel(ctx); err != nil {
		return err
	}
	return s.setUpBot(ctx)
}

func (s *setup) chooseName(ctx context.Context) (err error) {
	if s.name != "" {
		return s.nameIsFree(ctx)
	}
	for usual := "assistant"; ; usual = "" {
		if s.name, err = s.question(ctx, "Profile name", usual, nameFault); err != nil {
			return err
		}
		// Piped answers were not written for a question that is asked twice.
		if err = s.nameIsFree(ctx); statusOf(err) != http.StatusConflict || !s.input.terminal {
			return err
		}
		s.note("  %v", err)
	}
}

func (s *setup) nameIsFree(ctx context.Context) error {
	switch err := s.api.get(ctx, profilePath(s.name, "status"), nil); {
	case err == nil:
		return &problem{Status: http.StatusConflict, Code: "profile_exists",
			Detail: fmt.Sprintf("the profile %s already exists; choose another name, or talk to it with `%s`", s.name, s.api.commandLine("chat "+s.name))}
	case statusOf(err) != http.StatusNotFound:
		return err
	}
	return nil
}

// store puts the answers so far in force.
func (s *setup) store(ctx context.Context) error {
	if !s.stored {
		if err := s.nameIsFree(ctx); err != nil { // someone may have taken it during the questions
			return err
		}
	}
	set := func(fields map[string]any, key, value string) {
		if value != "" {
			fields[key] = value
		}
	}
	model := map[string]any{"provider": s.provider}
	set(model, "name", s.model)
	set(model, "base_url", s.baseURL)
	set(model, "api_key_secret", s.keySecret)
	document := map[string]any{"name": s.name, "model": model}
	if s.hasBot {
		bot := map[string]any{"token_secret": botSecret, "owners": append([]string{}, strings.Fields(s.owner)...)}
		set(bot, "api_url", s.telegramURL)
		document["channels"] = map[string]any{"telegram": bot}
	}
	err := s.api.call(ctx, http.MethodPut, profilePath(s.name), document, nil)
	s.stored = s.stored || !isRefusal(err) // a request that broke off may have been carried out
	return err
}

// isRefusal reports that the server turned down what the user entered, and changed nothing.
func isRefusal(err error) bool {
	status := statusOf(err)
	return status == http.StatusConflict || status == http.StatusUnprocessableEntity || status == http.StatusRequestEntityTooLarge
}

// undo takes a context that the signal which ended the questions has not ended.
func (s *setup) undo(ctx context.Context, cause error) error {
	if errors.Is(cause, io.EOF) {
		cause = errors.New("the input ended before the last question")
	}
	if s.stored {
		ctx, cancel := context.WithTimeout(ctx, undoTimeout)
		defer cancel()
		if err := s.api.call(ctx, http.MethodDelete, profilePath(s.name), nil, nil); err != nil && statusOf(err) != http.StatusNotFound {
			return fmt.Errorf("%w. The unfinished profile could not be removed (%w); run `%s`", cause, err, s.api.commandLine("profile delete "+s.name))
		}
	}
	return fmt.Errorf("%w; no profile was made", cause)
}

func (s *setup) explainNextSteps() {
	s.note("\nThe profile %s is saved. Talk to it at any time with:\n  %s", s.name, s.api.commandLine("chat "+s.name))
	if s.hasBot && s.api.offline {
		s.note("\nThe bot answers only while the server runs. Leave this chat, and start it with:\n  %s", s.api.commandLine("serve"))
	}
	if s.hasBot && s.owner == "" {
		s.note("\nThe bot lets nobody in yet. With the server running, write to it, and approve the code that it answers with:\n  %s",
			s.api.commandLine("pairing approve "+s.name+" CODE --role owner"))
	}
	s.note("")
}

func nameFault(name string) string {
	return unless(profiles.ValidName(name), "a name is up to 64 lower-case letters, digits, - and _, and starts with a letter or digit")
}

func urlFault(text string) string {
	return unless(webURL(text) != nil, "give an http or https URL with no user or query, such as http://127.0.0.1:8000/v1")
}

func ownerFault(id string) string {
	return unless(strings.Trim(id, "0123456789") == "" && !strings.HasPrefix(id, "0") && len(id) < 20, "a user id is a number, not a @username")
}

func unless(ok bool, fault string) string {
	if ok {
		return ""
	}
	return fault
}
