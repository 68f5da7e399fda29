package backup

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"bulkhead/internal/fault"
	"bulkhead/internal/ids"
	"bulkhead/internal/store"
	"bulkhead/internal/workspace"
	"bulkhead/profiles"
	"bulkhead/secrets"
)

// ImportOptions say what to take from a file.
type ImportOptions struct {
	Protection
	Profile    string // needed if the file has several
	As         string // empty for its own name
	KeepGrants bool
}

// Imported reports on an import.
type Imported struct {
	ID      string   `json:"-"`
	Name    string   `json:"name"`
	Paused  bool     `json:"paused"`
	Grants  []string `json:"grants_left_out"`
	Secrets []string `json:"bot_tokens_left_out"`
}

// Import adds a paused copy of a profile from an export or a backup. What a failure leaves is removed under upkeep, which outlasts ctx.
func (k *Keeper) Import(ctx, upkeep context.Context, in io.Reader, options ImportOptions) (done Imported, err error) {
	dir, err := k.Scratch()
	if err != nil {
		return done, err
	}
	stage, err := Unpack(ctx, in, dir, k.Workspaces, options.Profile)
	if err != nil {
		return done, err
	}
	defer func() { _ = stage.Remove() }() // or else the next start does
	source := stage.DB.ReadAll(ctx)
	found, err := store.Collect(source, `SELECT id, name, document FROM profiles WHERE name IS NOT NULL LIMIT 2`, nil,
		func(r *profiles.Record) []any { return []any{&r.ID, &r.Name, &r.Document} })
	switch {
	case err != nil:
		return done, err
	case len(found) == 0:
		return done, fault.New(fault.Invalid, "profile_not_in_file", "the file has no such profile; check the name given with --profile")
	case len(found) > 1:
		return done, fault.New(fault.Invalid, "several_profiles", "the file has several profiles; pick one with --profile, or bring back all with `bulkhead restore`")
	}
	original := found[0]
	done = Imported{ID: ids.New(), Name: cmp.Or(options.As, original.Name), Paused: true}
	var document []byte
	if document, done.Grants, err = adaptDocument(original.Document, done.Name, options.KeepGrants); err != nil {
		return done, err
	}
	settings, err := k.Registry.Import(ctx, done.ID, done.Name, document, true)
	if err != nil {
		return done, err
	}
	if done.Secrets, err = k.takenTokens(ctx, source, original.ID, settings); err != nil {
		return done, err
	}
	a := &arrival{oldID: original.ID, newID: done.ID, leftOut: done.Secrets}
	if !options.Without {
		if a.transfer, err = k.unlock(source, stage.Manifest, a, options.Passphrase); err != nil {
			return done, err
		}
	}
	if err := k.DB.BeginArrival(ctx, done.ID); err != nil {
		return done, err
	}
	if err = a.copyRows(ctx, stage.DB, k.DB); err == nil {
		err = k.takeWorkspace(stage, a)
	}
	if err == nil {
		_, err = k.Registry.Import(ctx, done.ID, done.Name, document, false)
	}
	if err != nil {
		if abandoned, _ := k.DB.AbandonArrival(upkeep, done.ID); abandoned && RemoveAll(filepath.Join(k.Workspaces, done.ID)) == nil {
			_ = k.DB.Purge(upkeep) // or else the next start does
		}
		return done, err
	}
	k.Resume(upkeep, done.Name)
	return done, nil
}

func (k *Keeper) unlock(source *store.Tx, manifest Manifest, a *arrival, passphrase secrets.Value) (transfer *secrets.Transfer, err error) {
	lock, needed := k.Vault.Lock(), "another master key; give that key as the passphrase"
	if manifest.Salt != "" {
		needed = "a passphrase; give the one that the export was made with"
		if lock, err = secrets.PassphraseLock(passphrase, manifest.Salt); err != nil {
			return nil, err
		}
	} else if other, err := secrets.MasterLock(passphrase); err == nil {
		lock = other
	}
	if transfer, err = newTransfer(source, lock, a.oldID, k.Vault.Lock(), a.newID); errors.Is(err, secrets.ErrWrongLock) {
		err = fault.New(fault.Invalid, "secrets_locked", "the file's secrets are under %s (--passphrase-file), or import it --without-secrets and set them again", needed)
	}
	return transfer, err
}

// takenTokens names the secrets of the bots that a profile here may be using: the original, or one that holds the same token.
func (k *Keeper) takenTokens(ctx context.Context, source *store.Tx, originalID string, settings *profiles.Settings) ([]string, error) {
	var channels map[string]struct {
		Token    string `json:"token_secret"`
		AppToken string `json:"app_token_secret"`
	}
	data, err := json.Marshal(settings.Channels)
	if err := errors.Join(err, json.Unmarshal(data, &channels)); err != nil {
		return nil, err
	}
	names := []string{}
	for _, platform := range slices.Sorted(maps.Keys(channels)) {
		var digest string
		var users int
		if err := errors.Join(
			source.Get(`SELECT COALESCE(max(token_digest), '') FROM bot_claims WHERE platform = $1`, store.Args{platform}, &digest),
			k.DB.ReadAll(ctx).Get(`SELECT (SELECT count(*) FROM profiles WHERE id = $1 AND name IS NOT NULL) + (SELECT count(*) FROM bot_claims WHERE token_digest = $2)`,
				store.Args{originalID, digest}, &users)); err != nil {
			return nil, err
		}
		if users > 0 {
			names = append(names, channels[platform].Token, channels[platform].AppToken)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" }), nil
}

func (k *Keeper) takeWorkspace(stage *Stage, a *arrival) error {
	// The id is the file's word, so it is looked for, and never made into a path.
	staged := filepath.Join(stage.Staging, workspace.Incoming)
	entries, err := os.ReadDir(staged)
	for _, entry := range entries {
		if entry.Name() == a.oldID {
			dir := filepath.Join(staged, entry.Name())
			// The server trusts what it keeps there, and makes it again.
			if err := RemoveAll(filepath.Join(dir, "kept")); err != nil {
				return err
			}
			return os.Rename(dir, filepath.Join(k.Workspaces, a.newID))
		}
	}
	return err
}

// adaptDocument renames a document and takes out the settings by which an admin lets a profile reach beyond itself.
func adaptDocument(stored []byte, name string, keepGrants bool) (document []byte, leftOut []string, err error) {
	var tree map[string]any
	if json.Unmarshal(stored, &tree) != nil || tree == nil {
		return nil, nil, fault.New(fault.Invalid, "no_document", "the profile in the file has no settings; apply a document to the original, and export it again")
	}
	tree["name"], leftOut = name, []string{}
	drop := func(parent any, prefix, key string) {
		if fields, _ := parent.(map[string]any); !keepGrants && fields[key] != nil {
			delete(fields, key)
			leftOut = append(leftOut, prefix+key)
		}
	}
	drop(tree, "", "secret_sources")
	drop(tree["network"], "network.", "allow_private")
	if tree["sandbox"] == "none" {
		drop(tree, "", "sandbox")
	}
	channels, _ := tree["channels"].(map[string]any)
	for _, platform := range slices.Sorted(maps.Keys(channels)) {
		drop(channels[platform], "channels."+platform+".", "routes")
	}
	document, err = json.Marshal(tree)
	return document, leftOut, err
}
