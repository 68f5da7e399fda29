package backup

import (
	"context"
	"errors"
	"io"
	"slices"
	"unicode/utf8"

	"bulkhead/internal/fault"
	"bulkhead/internal/ids"
	"bulkhead/internal/store"
	"bulkhead/profiles"
	"bulkhead/secrets"
)

const minPassphraseRunes = 12

// Keeper works on the data of a running installation.
type Keeper struct {
	DB         *store.DB
	Vault      *secrets.Vault
	Registry   *profiles.Registry
	Workspaces string
	Scratch    func() (string, error)                 // names a new folder on the workspaces' file system
	Resume     func(ctx context.Context, name string) // takes up the stored work of a profile that has arrived
}

// Protection says what becomes of a profile's secrets in a file. By default they stay under the master key.
type Protection struct {
	Without    bool
	Passphrase secrets.Value
}

// exported is true for a profile's own tables, but for those of ways in, of other profiles, and of work under way.
func exported(t store.Table) bool {
	return lasts(t) && t.Index("profile_id") >= 0 && !slices.Contains([]string{
		"tokens", "audit", "routed_chats", "board_members", "task_prompts", "task_subscriptions", "task_notices",
		"outbox", "begun_calls", "album_parts", "bot_states", "bot_hops", "command_menus",
	}, t.Name)
}

// Export writes one profile.
func (k *Keeper) Export(ctx context.Context, out io.Writer, profile *profiles.Info, protection Protection) (err error) {
	manifest := Manifest{Profile: profile.Name}
	var lock secrets.Lock
	if length := utf8.RuneCountInString(protection.Passphrase.Reveal()); length > 0 && !protection.Without {
		if length < minPassphraseRunes {
			return fault.New(fault.Invalid, "weak_passphrase", "the passphrase needs at least %d characters", minPassphraseRunes)
		}
		manifest.Salt = ids.New() + ids.New()
		if lock, err = secrets.PassphraseLock(protection.Passphrase, manifest.Salt); err != nil {
			return err
		}
	}
	var w *writer
	err = k.DB.Snapshot(ctx, func(from *store.Bulk) (err error) {
		if manifest.Schema, err = from.Schema(); err != nil {
			return err
		}
		tables, err := lastingTables(ctx, manifest.Schema)
		if err != nil {
			return err
		}
		var transfer *secrets.Transfer
		if manifest.Salt != "" {
			if transfer, err = newTransfer(from.Tx, k.Vault.Lock(), profile.ID, lock, profile.ID); err != nil {
				return err
			}
		}
		if w, err = newWriter(out, manifest); err != nil {
			return err
		}
		for _, t := range tables {
			s := selection{table: t, clause: "WHERE profile_id = $1", args: store.Args{profile.ID}}
			switch {
			case t.Name == "profiles":
				s.clause = "WHERE id = $1"
			case !exported(t), encrypted(t) && protection.Without:
				continue
			case t.Name == "inbox":
				s.clause += " AND state = 'done'"
			case encrypted(t) && manifest.Salt != "":
				s.edit = func(r record) (bool, error) { return reseal(transfer, r), nil }
			}
			if err := w.addRows(from, s); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		err = w.addWorkspaces(k.Workspaces, []string{profile.ID}, false)
	}
	if err != nil {
		return err
	}
	return w.finish()
}

// newTransfer returns nil for a profile that never had a secret.
func newTransfer(source *store.Tx, from secrets.Lock, fromID string, to secrets.Lock, toID string) (*secrets.Transfer, error) {
	var wrapped []byte
	if err := source.Get(`SELECT wrapped FROM data_keys WHERE profile_id = $1`, store.Args{fromID}, &wrapped); errors.Is(err, store.ErrNoRows) {
		return nil, nil //nolint:nilnil // reseal takes nil
	} else if err != nil {
		return nil, err
	}
	return secrets.NewTransfer(from, fromID, wrapped, to, toID)
}

// reseal reports false for a row that was unreadable where it came from too.
func reseal(transfer *secrets.Transfer, r record) bool {
	if transfer == nil {
		return false
	}
	if r.table.Name == "data_keys" {
		r.set("wrapped", transfer.Wrapped)
		return true
	}
	sealed, _ := r.get("sealed").([]byte)
	err := secrets.ErrUnreadable
	switch r.table.Name {
	case "secrets":
		sealed, err = transfer.Secret(r.text("name"), sealed)
	case "browser_cookies":
		sealed, err = transfer.Data("cookies/"+r.text("holder"), sealed)
	}
	r.set("sealed", sealed)
	return err == nil
}
