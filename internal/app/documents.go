package app

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"

	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// Reload applies the --config file again. If it cannot be read, the old settings keep serving.
func (a *App) Reload() {
	if a.config.ConfigFile == "" {
		a.log.WarnContext(a.ctx, "there is nothing to reload, because the server was started without --config")
	} else if err := a.applyConfig(a.ctx); err != nil {
		a.log.ErrorContext(a.ctx, "the config file was not applied; the old settings keep serving", "error", err)
	}
}

// applyConfig fails only if the file as a whole cannot be used. A broken document is refused alone.
func (a *App) applyConfig(ctx context.Context) error {
	path := a.config.ConfigFile
	if peers, err := a.db.Peers(ctx); err != nil || path == "" && a.db.Shared() && slices.ContainsFunc(peers, a.isOtherNode) {
		return err // the file that manages profiles may be another node's
	}
	data, err := readConfig(path)
	if err != nil {
		return fmt.Errorf("cannot read the --config file: %w", err)
	}
	results, err := a.registry.ApplyConfig(ctx, data)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	a.audit.RecordApplied(ctx, "config", results)
	counts := map[profiles.Outcome]int{}
	for _, result := range results {
		counts[result.Outcome]++
		switch result.Outcome {
		case profiles.Refused:
			a.log.ErrorContext(ctx, "a profile document was refused; the profile keeps its last good settings, if it has any",
				"profile", result.Name, "file", path, "problems", result.Problems.Error())
		case profiles.Released:
			a.log.WarnContext(ctx, "a profile is no longer in the config file; it runs on until it is deleted with `bulkhead profile delete`", "profile", result.Name)
		}
	}
	if path != "" {
		a.log.InfoContext(ctx, "applied the config file", "file", path, slog.Int("created", counts[profiles.Created]), slog.Int("updated", counts[profiles.Updated]),
			slog.Int("unchanged", counts[profiles.Unchanged]), slog.Int("refused", counts[profiles.Refused]))
	}
	return nil
}

func (a *App) isOtherNode(p store.Peer) bool { return !p.Expired && p.ID != a.folder.lastNode() }

// readConfig returns nil for no path, and stops reading just past the limit, which the parser then names.
func readConfig(path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, profiles.MaxFileBytes+1))
}

// AddDemoProfiles makes two offline profiles, unless they exist, and returns their names.
// It passes over a name that a profile with a real model has.
func (a *App) AddDemoProfiles() (names []string, err error) {
	for _, name := range []string{"home", "work"} {
		info, missing := a.registry.Get(name)
		for missing == nil && (info.Runnable() != nil || info.Settings.Model.Provider != "echo") {
			name = "demo-" + name
			info, missing = a.registry.Get(name)
		}
		names = append(names, name)
		if missing == nil {
			continue
		}
		document := fmt.Sprintf("name: %s\ndescription: A demo that repeats what you write\nmodel: {provider: echo}\n", name)
		results, err := a.registry.Apply(a.ctx, []byte(document), false)
		if err != nil {
			return nil, err
		}
		a.audit.RecordApplied(a.ctx, "config", results)
	}
	return names, nil
}
