package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"bulkhead/internal/ids"
	"bulkhead/internal/textfile"
	"bulkhead/secrets"
)

const (
	masterKeyVariable  = "BULKHEAD_MASTER_KEY"
	newKeyVariable     = "BULKHEAD_NEW_MASTER_KEY"
	adminTokenVariable = "BULKHEAD_ADMIN_TOKEN"
	minTokenBytes      = 16
)

// findKey reads one of the server's own keys from its variable, the file that its _FILE variable
// names, or the data folder. The source is empty if it is in none.
func (a *App) findKey(variable, file string) (value secrets.Value, source string, err error) {
	text, path := a.config.Getenv(variable), a.config.Getenv(variable+"_FILE")
	switch {
	case text != "" && path != "":
		return value, "", fmt.Errorf("both %s and %[1]s_FILE are set; unset one", variable)
	case text != "":
		source = variable
	case path == "" && (file == "" || !a.folder.has(file)):
		return value, "", nil
	default:
		if path == "" {
			path = a.folder.path(file)
		}
		data, err := os.ReadFile(path)
		if err == nil {
			text, err = textfile.Decode(data)
		}
		if err != nil {
			return value, "", fmt.Errorf("cannot read %s from %s: %w", variable, path, err)
		}
		source = path
	}
	if text = strings.TrimSpace(text); text == "" {
		return value, "", fmt.Errorf("%s is empty, and should hold the value of %s", source, variable)
	}
	value = secrets.NewValue(text)
	a.scrubber.Add(value)
	return value, source, nil
}

// findMasterKey is findKey for the master key. With PostgreSQL a key in the data folder does not
// count, since that folder may be thrown away while the database lives on.
func (a *App) findMasterKey() (key secrets.Value, source string, err error) {
	if a.config.Database.Reveal() != "" && a.config.Getenv(masterKeyVariable)+a.config.Getenv(masterKeyVariable+"_FILE") == "" {
		return key, "", fmt.Errorf("with --database the master key must be given in %s or %[1]s_FILE; `openssl rand -base64 32` makes one, and a copy must be kept safe", masterKeyVariable)
	}
	return a.findKey(masterKeyVariable, masterKeyFile)
}

// settleMasterKey checks a key that was found against the database, or makes one for a new database.
// It writes nothing until the key is known to be right.
func (a *App) settleMasterKey(ctx context.Context, key secrets.Value, source string) (secrets.Value, error) {
	if source != "" {
		err := secrets.Verify(ctx, a.db, key)
		if errors.Is(err, secrets.ErrWrongMasterKey) {
			if next, rotated, err := a.rotatedKey(ctx, key, source); rotated || err != nil {
				return next, err
			}
			err = fmt.Errorf("%w: the key in %s is not the one that this database was encrypted with. Nothing was changed; give the original key, or after `bulkhead key rotate` the new one, in %s or %[3]s_FILE", err, source, masterKeyVariable)
		} else if err != nil {
			err = fmt.Errorf("cannot use the key in %s: %w", source, err)
		}
		return key, err
	}
	key = secrets.NewMasterKey()
	if err := secrets.Verify(ctx, a.db, key); errors.Is(err, secrets.ErrWrongMasterKey) {
		return key, fmt.Errorf("the database is encrypted, but its master key is missing. Nothing was changed; put %s back, or give the key in %s", a.folder.path(masterKeyFile), masterKeyVariable)
	} else if err != nil {
		return key, err
	}
	return key, a.keep(masterKeyFile, key)
}

// adminToken returns the operator's token. A command on a folder with no server needs none.
func (a *App) adminToken() (secrets.Value, error) {
	token, source, err := a.findKey(adminTokenVariable, AdminTokenFile)
	if source != "" && len(token.Reveal()) < minTokenBytes && !a.offline {
		a.log.Warn("the admin token is short enough to guess; `openssl rand -hex 32` makes a good one", "source", source)
	}
	if err != nil || source != "" || a.offline {
		return token, err
	}
	token = secrets.NewValue(ids.Token())
	return token, a.keep(AdminTokenFile, token)
}

func (a *App) keep(file string, value secrets.Value) error {
	a.scrubber.Add(value)
	return a.folder.write(file, []byte(value.Reveal()+"\n"))
}

// ownFiles are the files that no profile may be granted.
func (a *App) ownFiles() []string {
	files := []string{a.config.Getenv(masterKeyVariable + "_FILE"), a.config.Getenv(adminTokenVariable + "_FILE"), a.config.Getenv(newKeyVariable + "_FILE"), a.config.TLSKey, "/proc/self/environ", "/proc/self/cmdline"}
	for _, name := range []string{masterKeyFile, AdminTokenFile, addressFile, filepath.Join(a.folder.seat, addressFile), databaseFile, databaseFile + "-wal"} {
		files = append(files, a.folder.path(name))
	}
	entries, _ := os.ReadDir(a.folder.dir) // it has just been written to
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), masterKeyFile+".") {
			files = append(files, a.folder.path(entry.Name()))
		}
	}
	return files
}
