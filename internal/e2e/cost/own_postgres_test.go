package cost

import (
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"bulkhead/internal/store/storetest"
)

// ownPostgres starts a PostgreSQL that counts its statements, and returns its URL.
func ownPostgres(t testing.TB) string {
	server := storetest.OwnServer(t)
	execIn(t, server.URL(), `ALTER SYSTEM SET shared_preload_libraries = pg_stat_statements`)
	if err := errors.Join(server.Stop(storetest.Fast), server.Start()); err != nil {
		t.Fatal(err)
	}
	execIn(t, server.URL(), `CREATE SCHEMA counts; CREATE EXTENSION pg_stat_statements SCHEMA counts`)
	return server.URL()
}

func execIn(t testing.TB, database, statement string) {
	conn, err := pgx.Connect(t.Context(), database)
	if err == nil {
		_, err = conn.Exec(t.Context(), statement)
		err = errors.Join(err, conn.Close(t.Context()))
	}
	if err != nil {
		t.Fatalf("%s: %v", statement, err)
	}
}

// postgresFile reads a file in the folder of a throwaway PostgreSQL, which is where its socket is.
func postgresFile(t testing.TB, database, name string) string {
	address, err := url.Parse(database)
	if err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(filepath.Join(address.Query().Get("host"), name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// postgresUse is what an ownPostgres has done since it started.
type postgresUse struct {
	cpu        float64 // seconds
	statements float64 // BEGIN and COMMIT included
	commits    float64 // of transactions that wrote, locked or notified
	notices    float64 // those of them that notified
	buffers    float64 // pages that statements read, from memory or not
	wal        float64 // bytes
}

func readPostgresUse(t testing.TB, database string) (use postgresUse) {
	conn, err := pgx.Connect(t.Context(), database)
	if err == nil {
		err = errors.Join(conn.QueryRow(t.Context(), `SELECT sum(calls), pg_snapshot_xmax(pg_current_snapshot())::text::float8,
			coalesce(sum(calls) FILTER (WHERE query ~* '^(NOTIFY|SELECT pg_notify)'), 0), sum(shared_blks_hit + shared_blks_read), pg_current_wal_insert_lsn() - '0/0'
			FROM counts.pg_stat_statements`).Scan(&use.statements, &use.commits, &use.notices, &use.buffers, &use.wal), conn.Close(t.Context()))
	}
	if err != nil {
		t.Fatal(err)
	}
	postmaster, _, _ := strings.Cut(postgresFile(t, database, "data/postmaster.pid"), "\n")
	use.cpu = familyCPU(t, postmaster)
	return use
}

// familyCPU returns the seconds that a process and its children have used, also those that have ended.
func familyCPU(t testing.TB, pid string) (seconds float64) {
	const parent, firstTime, times, ticksASecond = 1, 11, 4, 100 // fields after the name; see proc_pid_stat(5)
	files, _ := filepath.Glob("/proc/[0-9]*/stat")
	if len(files) == 0 {
		t.Skip("PostgreSQL's CPU time is read from Linux's /proc")
	}
	for _, file := range files {
		data, _ := os.ReadFile(file) // it may have ended
		fields := strings.Fields(string(data[strings.LastIndexByte(string(data), ')')+1:]))
		if len(fields) < firstTime+times || fields[parent] != pid && file != "/proc/"+pid+"/stat" {
			continue
		}
		for _, field := range fields[firstTime:][:times] {
			ticks, _ := strconv.ParseFloat(field, 64)
			seconds += ticks / ticksASecond
		}
	}
	return seconds
}
