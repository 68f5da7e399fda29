// Package secrets reads and stores secrets. A read needs a profile scope in its context and
// never falls back to another profile or to the environment.
//
// The master key wraps one data key for each profile and one for the shared secrets. A data key
// seals values with AES-256-GCM, with the profile's id and the secret's name as associated data.
package secrets

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"bulkhead/internal/textfile"
	"bulkhead/profiles"
)

// ErrNotSet matches a secret that the operator has yet to provide. It is the only error that a
// caller with an optional credential may tolerate.
var ErrNotSet = errors.New("the secret is not set")

type notSetError struct{ profile, name, fix string }

func (e *notSetError) Error() string {
	return fmt.Sprintf("secret %s of profile %s is not set: %s", e.name, e.profile, e.fix)
}
func (e *notSetError) Unwrap() error { return ErrNotSet }

// Reader reads the secrets of a context's profile.
type Reader struct {
	options  Options
	master   key
	shared   *keyring
	keyrings profiles.Local[*keyring]

	// What every profile's keyring has in common.
	ownTable        *table
	serverSpellings []string
}

// Get returns a secret as it is now. Call it at each use, so that rotation needs no restart.
// It fails with profiles.ErrNoScope, profiles.ErrDeleted or ErrNotSet, or if the database does.
func (r *Reader) Get(ctx context.Context, name string) (Value, error) {
	scope, ring, err := r.enter(ctx)
	if err != nil {
		return Value{}, err
	}
	notSet := func(fix string) (Value, error) {
		return Value{}, &notSetError{profile: scope.Name(), name: name, fix: fix}
	}
	if grant, granted := grants(scope)[name]; granted {
		value, err := r.granted(grant)
		if err != nil {
			return notSet(err.Error())
		}
		ring.remember(name, value)
		return value, nil
	}
	entry, exists := ring.get(name)
	if !exists {
		return notSet(fmt.Sprintf("run `bulkhead secret set %s %s`, or grant it under secret_sources", scope.Name(), name))
	}
	if entry.value.reveal == nil {
		return notSet(fmt.Sprintf("its stored value is damaged; run `bulkhead secret set %s %s`", scope.Name(), name))
	}
	ring.remember(name, entry.value) // a grant of the same name may have pushed it out
	return entry.value, nil
}

// Scrubber returns what removes the secrets of ctx's profile, and the server's own, from a text.
func (r *Reader) Scrubber(ctx context.Context) (*Scrubber, error) {
	scope, ring, err := r.enter(ctx)
	if err != nil {
		return nil, err
	}
	for name, grant := range grants(scope) {
		if value, err := r.granted(grant); err == nil {
			ring.remember(name, value)
		}
	}
	return &ring.scrubber, nil
}

// CheckGrants refuses the grants of ctx's profile that would hand out the server's own keys.
func (r *Reader) CheckGrants(ctx context.Context) (problems profiles.Problems) {
	scope, err := r.scope(ctx)
	if err != nil {
		return profiles.Problems{{Message: err.Error()}}
	}
	for name, grant := range grants(scope) {
		if _, err := r.granted(grant); errors.Is(err, errServerSecret) {
			problems = append(problems, profiles.Problem{Path: "secret_sources." + name, Message: err.Error()})
		}
	}
	return problems
}

func (r *Reader) scope(ctx context.Context) (*profiles.Scope, error) {
	scope, err := profiles.From(ctx)
	if errors.Is(err, profiles.ErrNoScope) {
		r.options.Metrics.UnscopedReads.WithLabelValues("secrets").Inc()
		r.options.Log.ErrorContext(ctx, "refused to read a secret with no profile scope; this is a bug in Bulkhead")
	}
	return scope, err
}

func (r *Reader) enter(ctx context.Context) (*profiles.Scope, *keyring, error) {
	scope, err := r.scope(ctx)
	if err != nil {
		return nil, nil, err
	}
	ring, err := r.keyrings.Get(ctx)
	return scope, ring, err
}

func grants(scope *profiles.Scope) map[string]profiles.Grant {
	if settings := scope.Info().Settings; settings != nil {
		return settings.SecretSources
	}
	return nil
}

var errServerSecret = errors.New("its source holds the server's own keys or data, which no profile may be granted")

func (r *Reader) granted(grant profiles.Grant) (Value, error) {
	var text string
	switch {
	case grant.Shared != "":
		entry, _ := r.shared.get(grant.Shared)
		if text = entry.value.Reveal(); text == "" {
			return Value{}, fmt.Errorf("it comes from the shared secret %s; run `bulkhead secret set --shared %[1]s`", grant.Shared)
		}
	case grant.Env != "":
		if text = r.options.Getenv(grant.Env); text == "" {
			return Value{}, fmt.Errorf("it comes from the variable %s, which is not in Bulkhead's environment", grant.Env)
		}
	default:
		var err error
		if text, err = r.readFile(grant.File); err != nil {
			return Value{}, fmt.Errorf("it comes from the file %s: %w", grant.File, err)
		}
	}
	for _, own := range r.options.ServerSecrets {
		if secret := own.Reveal(); secret != "" && (text == secret || len(secret) >= minScrubbed && strings.Contains(text, secret)) {
			return Value{}, errServerSecret
		}
	}
	return NewValue(text), nil
}

func (r *Reader) readFile(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", errors.Unwrap(err)
	}
	for _, own := range r.options.ServerFiles {
		if ownInfo, err := os.Stat(own); err == nil && os.SameFile(info, ownInfo) {
			return "", errServerSecret
		}
	}
	if !info.Mode().IsRegular() {
		return "", errors.New("not a regular file")
	}
	file, err := os.Open(path)
	if err != nil {
		return "", errors.Unwrap(err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxValueBytes+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxValueBytes {
		return "", fmt.Errorf("larger than the limit of %d bytes", maxValueBytes)
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return "", err
	}
	if strings.TrimSpace(text) == "" {
		return "", errors.New("the file is empty")
	}
	return strings.TrimRight(text, "\n"), nil
}
