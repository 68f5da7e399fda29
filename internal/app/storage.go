package app

import (
	"context"
	"fmt"

	"bulkhead/internal/store"
	"bulkhead/secrets"
)

// openStorage opens the database and the vault, and returns the admin token and the revision from before anything was read.
func (a *App) openStorage(ctx context.Context) (adminToken secrets.Value, seen int64, err error) {
	// Nodes that share the folder make its files one at a time.
	release, err := a.folder.exclusively()
	if err != nil {
		return adminToken, 0, err
	}
	defer release()
	masterKey, _, err := a.openDatabase(ctx, false)
	if err != nil {
		return adminToken, 0, err
	}
	if err := secrets.FinishRotation(ctx, a.db); err != nil {
		a.log.WarnContext(ctx, "cannot clear the old master key's traces from the database; the next start tries again", "error", err)
	}
	if adminToken, err = a.adminToken(); err != nil {
		return adminToken, 0, err
	}
	if a.db.Shared() && !a.folder.has(databaseFile) {
		if err := a.folder.write(postgresFile, nil); err != nil {
			return adminToken, 0, err
		}
	}
	if seen, err = a.db.Revision(ctx); err != nil {
		return adminToken, 0, err
	}
	own := []secrets.Value{masterKey, adminToken, a.localToken, a.config.Database}
	for _, variable := range []string{masterKeyVariable, newKeyVariable} { // around a rotation, one is not in use
		if key, source, _ := a.findKey(variable, ""); source != "" {
			own = append(own, key)
		}
	}
	a.vault, err = secrets.Open(ctx, secrets.Options{
		DB: a.db, MasterKey: masterKey, Getenv: a.config.Getenv, LogScrubber: &a.scrubber, Metrics: a.metrics, Log: a.log,
		ServerSecrets: own, ServerFiles: a.ownFiles(),
	})
	return adminToken, seen, err
}

// openDatabase opens and migrates the database, and returns the master key that fits it.
func (a *App) openDatabase(ctx context.Context, alone bool) (masterKey secrets.Value, keySource string, err error) {
	if err := a.finishRestore(ctx); err != nil {
		return masterKey, "", err
	}
	database := a.config.Database.Reveal()
	if database == "" && a.folder.has(postgresFile) {
		return masterKey, "", fmt.Errorf("the data in %s is kept in PostgreSQL; set BULKHEAD_DATABASE, or delete %s to start afresh on SQLite", a.folder.dir, a.folder.path(postgresFile))
	}
	masterKey, keySource, err = a.findMasterKey()
	if err != nil {
		return masterKey, "", err
	}
	a.scrubber.Add(a.config.Database)
	a.db, err = store.Open(ctx, store.Options{Path: a.folder.path(databaseFile), URL: database, LeaseTTL: a.config.LeaseTTL, Alone: alone, Metrics: a.metrics, Log: a.log})
	if err != nil {
		return masterKey, "", err
	}
	a.stops = append(a.stops, a.db.Close)
	if masterKey, err = a.settleMasterKey(ctx, masterKey, keySource); err != nil {
		return masterKey, "", err
	}
	return masterKey, keySource, a.db.Migrate(ctx)
}
