package api

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"bulkhead/api/internal/param"
	"bulkhead/internal/dotenv"
	"bulkhead/internal/fault"
	"bulkhead/internal/tokens"
	"bulkhead/profiles"
	"bulkhead/secrets"
)

type secretValue struct {
	Value string `json:"value" writeOnly:"true"`
}

type profileSecret struct {
	param.InProfile
	param.OfSecret
}

type putSecretInput struct {
	param.InProfile
	param.OfSecret
	Body secretValue
}

type putSharedInput struct {
	param.OfSecret
	Body secretValue
}

func (s *Server) addSecrets() {
	vault := s.options.Vault
	handle(s, route{method: http.MethodGet, path: profilePath + "/secrets", summary: "List the names of a profile's stored secrets",
		rule: allow("secret.list", tokens.Viewer, tokens.Owner).inProfile()},
		func(ctx context.Context, in *profileList) (*answer[page[secrets.Listing]], error) {
			entries, err := vault.List(ctx)
			return reply(pageOfSecrets(entries, in.Paging), err)
		})
	handle(s, route{method: http.MethodPut, path: profilePath + "/secrets/{name}", summary: "Set or rotate a secret",
		rule: forOwners("secret.set").audited()},
		func(ctx context.Context, in *putSecretInput) (*none, error) {
			return nil, s.setSecrets(ctx, map[string]secrets.Value{in.Name: secrets.NewValue(in.Body.Value)})
		})
	handle(s, route{method: http.MethodPost, path: profilePath + "/secrets", summary: "Import a .env file: all of its secrets or none",
		maxBody: dotenv.MaxBytes, rule: forOwners("secret.import").audited()}, s.importSecrets)
	handle(s, route{method: http.MethodDelete, path: profilePath + "/secrets/{name}", summary: "Delete a secret",
		rule: forOwners("secret.delete").audited()},
		func(ctx context.Context, in *profileSecret) (*none, error) {
			defer s.options.Gateway.Reconcile(ctx)
			return nil, vault.Delete(ctx, in.Name)
		})

	handle(s, route{method: http.MethodGet, path: "/api/v1/secrets", summary: "List the names of the shared secrets", rule: allow("shared_secret.list", tokens.Viewer)},
		func(_ context.Context, in *param.Paging) (*answer[page[secrets.Listing]], error) {
			return reply(pageOfSecrets(vault.ListShared(), *in), nil)
		})
	handle(s, route{method: http.MethodPut, path: "/api/v1/secrets/{name}", summary: "Set or rotate a shared secret, which profiles read only by a grant",
		rule: allow("shared_secret.set").audited()},
		func(ctx context.Context, in *putSharedInput) (*none, error) {
			defer s.options.Gateway.ReconcileGrantees(ctx, in.Name)
			return nil, vault.SetShared(ctx, in.Name, secrets.NewValue(in.Body.Value))
		})
	handle(s, route{method: http.MethodDelete, path: "/api/v1/secrets/{name}", summary: "Delete a shared secret", rule: allow("shared_secret.delete").audited()},
		func(ctx context.Context, in *param.OfSecret) (*none, error) {
			defer s.options.Gateway.ReconcileGrantees(ctx, in.Name)
			return nil, vault.DeleteShared(ctx, in.Name)
		})
}

func pageOfSecrets(all []secrets.Listing, query param.Paging) page[secrets.Listing] {
	rest := slices.DeleteFunc(all, func(l secrets.Listing) bool { return l.Name <= query.From() })
	return pageOf(rest, query.Limit, func(l secrets.Listing) string { return l.Name })
}

func (s *Server) setSecrets(ctx context.Context, values map[string]secrets.Value) error {
	if err := s.options.Gateway.CheckSecrets(ctx, values); err != nil {
		return err
	}
	if err := s.options.Vault.Set(ctx, values); err != nil {
		return err
	}
	s.options.Gateway.Reconcile(ctx)
	return nil
}

type importInput struct {
	param.InProfile
	RawBody []byte `contentType:"text/plain"`
}

type imported struct {
	Imported []string `json:"imported" nullable:"false" doc:"The names that were set"`
	Warnings []string `json:"warnings" nullable:"false"`
}

func (s *Server) importSecrets(ctx context.Context, in *importInput) (*answer[imported], error) {
	entries, warnings, err := dotenv.Parse(in.RawBody)
	if err != nil {
		return nil, fault.New(fault.Invalid, "invalid_env_file", "%v", err)
	}
	values := map[string]secrets.Value{}
	for _, entry := range entries {
		if !profiles.ValidSecretName(entry.Name) {
			warnings = append(warnings, dotenv.Warning{Line: entry.Line, Message: "skipped, because a secret's name has only letters, digits and underscores, and does not start with a digit"})
			continue
		}
		values[entry.Name] = secrets.NewValue(entry.Value)
		if looksOrdinary(entry) {
			warnings = append(warnings, dotenv.Warning{Line: entry.Line, Message: entry.Name + " looks like a setting, and its text will now be [redacted] in this profile's conversations; if it is no secret, delete it"})
		}
	}
	result := imported{Imported: append([]string{}, slices.Sorted(maps.Keys(values))...), Warnings: []string{}}
	slices.SortStableFunc(warnings, func(a, b dotenv.Warning) int { return a.Line - b.Line })
	for _, warning := range warnings {
		result.Warnings = append(result.Warnings, fmt.Sprintf("line %d: %s", warning.Line, warning.Message))
	}
	callOf(ctx).entry.Target = strings.Join(result.Imported, " ")
	return reply(result, s.setSecrets(ctx, values))
}

// looksOrdinary picks out values such as NODE_ENV=production: long enough to be scrubbed, made of
// words, and under a name that does not speak of a credential.
func looksOrdinary(entry dotenv.Entry) bool {
	credential := slices.ContainsFunc([]string{"KEY", "TOKEN", "SECRET", "PASS", "AUTH"}, func(word string) bool {
		return strings.Contains(strings.ToUpper(entry.Name), word)
	})
	return !credential && len(entry.Value) >= 8 && !strings.ContainsFunc(entry.Value, func(r rune) bool {
		return !unicode.IsLetter(r) && !strings.ContainsRune(" /._-", r)
	})
}
