// Package storetest gives tests a database of each kind. It starts a throwaway PostgreSQL if its
// programs are installed, and otherwise skips that kind, unless BULKHEAD_TEST_REQUIRE names postgres.
package storetest

import (
	"errors"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"bulkhead/internal/ids"
)

// cluster is the one PostgreSQL of this test process.
var cluster struct {
	once sync.Once
	err  error
	Server
}

var errNotInstalled = errors.New("PostgreSQL's programs (initdb, postgres) are not installed")

// Run runs a package's tests and then stops the PostgreSQL that they started. Call it from TestMain.
func Run(m *testing.M) int {
	code := m.Run()
	cluster.remove()
	return code
}

// Each runs a test on each kind of database. The URL is empty for SQLite.
func Each(t *testing.T, test func(t *testing.T, url string)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { test(t, "") })
	t.Run("postgres", func(t *testing.T) { test(t, Postgres(t)) })
}

// Postgres returns the URL of a new, empty database.
func Postgres(t testing.TB) string {
	t.Helper()
	cluster.once.Do(func() { cluster.err = cluster.create() })
	require(t, cluster.err)
	name := "test_" + ids.New()
	Administer(t, "CREATE DATABASE "+name)
	t.Cleanup(func() { Administer(t, "DROP DATABASE "+name+" WITH (FORCE)") })
	return cluster.url(name)
}

// Administer runs a statement as the cluster's superuser, outside the tests' databases.
func Administer(t testing.TB, statement string) {
	t.Helper()
	if err := cluster.administer(statement); err != nil {
		t.Fatalf("%s: %v", statement, err)
	}
}

// Number returns what a query finds in the PostgreSQL database at url, for what no API shows.
func Number(t testing.TB, url, query string, args ...any) (n int) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	if err == nil {
		err = errors.Join(conn.QueryRow(t.Context(), query, args...).Scan(&n), conn.Close(t.Context()))
	}
	if err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	return n
}

func require(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, errNotInstalled) && !strings.Contains(os.Getenv("BULKHEAD_TEST_REQUIRE"), "postgres") {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
}
