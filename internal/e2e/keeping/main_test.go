// Package keeping tests the rotation of the master key, retention, and a full disk.
package keeping

import (
	"database/sql"
	"os"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/telegram"
)

const (
	echo     = "model: {provider: echo}\n"
	botToken = "1001:key-of-the-bot"
)

func TestMain(m *testing.M) {
	if steps := os.Getenv(dieAfterVariable); steps != "" {
		rotateAndDie(steps)
	}
	os.Exit(e2e.Run(m))
}

func withBot(platform *telegram.Server) string {
	return "channels: {telegram: {api_url: '" + platform.URL + "', pace: false, owners: [1, 2]}}\n"
}

// database reaches a server's rows, to age them or to see what no route shows.
type database struct {
	*sql.DB
	t *testing.T
}

func open(t *testing.T, s *e2e.Server) database { return database{s.OpenDatabase(), t} }

func (db database) exec(statement string, args ...any) {
	db.t.Helper()
	_, err := db.ExecContext(db.t.Context(), statement, args...)
	e2e.Must(db.t, err)
}

func (db database) text(query string, args ...any) (value string) {
	db.t.Helper()
	e2e.Must(db.t, db.QueryRowContext(db.t.Context(), query, args...).Scan(&value))
	return value
}

// count counts a profile's rows in a table that meet a condition.
func (db database) count(profile, table, condition string) (rows int) {
	db.t.Helper()
	e2e.Must(db.t, db.QueryRowContext(db.t.Context(), `SELECT count(*) FROM `+table+` WHERE profile_id = (SELECT id FROM profiles WHERE name = $1) AND `+condition, profile).Scan(&rows))
	return rows
}
