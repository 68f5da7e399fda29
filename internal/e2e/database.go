package e2e

import (
	"database/sql"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"bulkhead/internal/ids"
	"bulkhead/internal/store/storetest"
)

const databaseFile = "bulkhead.db"

// OpenDatabase reaches the server's rows, to age them or to see what no route shows. It is closed when the test ends, if not before.
func (s *Server) OpenDatabase() *sql.DB {
	s.t.Helper()
	driver, source := "pgx", s.Database
	if source == "" {
		driver, source = "sqlite", "file:"+filepath.Join(s.Data, databaseFile)+"?_pragma=busy_timeout(30000)"
	}
	db, err := sql.Open(driver, source)
	Must(s.t, err)
	s.t.Cleanup(func() { _ = db.Close() })
	return db
}

// Execute runs one statement on the server's database.
func (s *Server) Execute(statement string, args ...any) {
	s.t.Helper()
	db := s.OpenDatabase()
	defer db.Close()
	_, err := db.ExecContext(s.t.Context(), statement, args...)
	Must(s.t, err)
}

// EachSetUp is Each on copies of databases that a server has set up under MasterKey.
// It spares tests that are not about the first start the migrations, which are most of what that costs.
func EachSetUp(t *testing.T, test func(t *testing.T, s *Server)) {
	t.Helper()
	t.Parallel()
	for kind, prepare := range map[string]func(*testing.T) *Server{"sqlite": copyOfSQLite, "postgres": copyOfPostgres} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, prepare(t))
		})
	}
}

// original is made by the first test that needs it. If that test fails or is skipped meanwhile, the next tries again.
type original[T any] struct {
	mu    sync.Mutex
	value *T
}

func (o *original[T]) get(create func() T) T {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.value == nil {
		o.value = new(create())
	}
	return *o.value
}

var (
	sqliteOriginal   original[[]byte]
	postgresOriginal original[url.URL]
)

func copyOfSQLite(t *testing.T) *Server {
	data := sqliteOriginal.get(func() []byte {
		first := New(t, "").Start()
		first.Stop()
		data, err := os.ReadFile(filepath.Join(first.Data, databaseFile))
		Must(t, err)
		return data
	})
	s := New(t, "")
	Must(t, os.WriteFile(filepath.Join(s.Data, databaseFile), data, 0o600))
	return s
}

func copyOfPostgres(t *testing.T) *Server {
	address := postgresOriginal.get(func() url.URL {
		first := New(t, storetest.Postgres(t)).Start()
		first.Stop()
		address, err := url.Parse(first.Database)
		Must(t, err)
		return cloneDatabase(t, *address) // which outlasts this test
	})
	address = cloneDatabase(t, address)
	t.Cleanup(func() { storetest.Administer(t, "DROP DATABASE "+address.Path[1:]+" WITH (FORCE)") })
	return New(t, address.String())
}

func cloneDatabase(t *testing.T, address url.URL) url.URL {
	name := "test_" + ids.New()
	storetest.Administer(t, "CREATE DATABASE "+name+" TEMPLATE "+address.Path[1:])
	address.Path = "/" + name
	return address
}
