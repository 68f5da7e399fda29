package cost

import (
	"database/sql"
	_ "embed"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"bulkhead/internal/e2e"
)

//go:embed testdata/history.sql
var historyScript string

// openDatabase opens a server's database beside it. The store, which storetest links, has registered both drivers.
func openDatabase(t testing.TB, s *e2e.Server) *sql.DB {
	driver, source := "pgx", s.Database
	if source == "" {
		driver, source = "sqlite", "file:"+filepath.Join(s.Data, "bulkhead.db")+"?_pragma=synchronous(off)&_pragma=cache_size(-262144)&_pragma=temp_store(memory)"
	}
	db, err := sql.Open(driver, source)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// seedHistory adds that many messages, and other finished records in proportion, to a stopped server's database.
func seedHistory(t testing.TB, s *e2e.Server, messages int) {
	script := strings.NewReplacer(":turns", strconv.Itoa(messages/2), ":then", strconv.FormatInt(time.Now().Add(-48*time.Hour).UnixMicro(), 10)).Replace(historyScript)
	if s.Database != "" {
		script = "SET LOCAL session_replication_role = replica;" + script // which leaves out the checks of foreign keys
	}
	db := openDatabase(t, s)
	_, err := db.ExecContext(t.Context(), "BEGIN;"+script+"COMMIT;")
	if err == nil && s.Database != "" {
		_, err = db.ExecContext(t.Context(), "VACUUM ANALYZE") // as autovacuum would have
	}
	if err == nil {
		err = db.Close()
	}
	if err != nil {
		t.Fatalf("seed the history: %v", err)
	}
}
