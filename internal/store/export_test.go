package store

import "time"

// LimitWrites shortens the time that a write to PostgreSQL may take.
func (db *DB) LimitWrites(limit time.Duration) { db.engine.(*postgresEngine).writeTimeout = limit }
