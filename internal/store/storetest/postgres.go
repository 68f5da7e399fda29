// Package storetest gives tests a database of each kind. It starts a throwaway PostgreSQL if its
// programs are installed, and otherwise skips that kind, unless BULKHEAD_TEST_REQUIRE names postgres.
package storetest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"bulkhead/internal/ids"
)

// cluster is the one PostgreSQL of this test process.
var cluster struct {
	once sync.Once
	dir  string
	err  error
	stop func()
}

var errNotInstalled = errors.New("PostgreSQL's programs (initdb, postgres) are not installed")

// Run runs a package's tests and then stops the PostgreSQL that they started. Call it from TestMain.
func Run(m *testing.M) int {
	code := m.Run()
	if cluster.stop != nil {
		cluster.stop()
	}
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
	cluster.once.Do(func() { cluster.err = startCluster() })
	if errors.Is(cluster.err, errNotInstalled) && !strings.Contains(os.Getenv("BULKHEAD_TEST_REQUIRE"), "postgres") {
		t.Skip(cluster.err)
	}
	if cluster.err != nil {
		t.Fatal(cluster.err)
	}
	name := "test_" + ids.New()
	Administer(t, "CREATE DATABASE "+name)
	t.Cleanup(func() { Administer(t, "DROP DATABASE "+name+" WITH (FORCE)") })
	return databaseURL(name)
}

// Administer runs a statement as the cluster's superuser, outside the tests' databases.
func Administer(t testing.TB, statement string) {
	t.Helper()
	if err := administer(statement); err != nil {
		t.Fatalf("%s: %v", statement, err)
	}
}

func administer(statement string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, databaseURL("postgres"))
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, statement)
	return errors.Join(err, conn.Close(ctx))
}

func databaseURL(name string) string {
	return "postgres:///" + name + "?" + url.Values{"host": {cluster.dir}, "port": {"5432"}, "user": {"postgres"}}.Encode()
}

func programs() (string, error) {
	if initdb, err := exec.LookPath("initdb"); err == nil {
		resolved, err := filepath.EvalSymlinks(initdb)
		return filepath.Dir(resolved), err
	}
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		return filepath.Dir(found[len(found)-1]), nil
	}
	return "", errNotInstalled
}

// unprivileged gives dir to a user that PostgreSQL will run as, which root is not.
func unprivileged(dir string) (*syscall.SysProcAttr, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	uid, _ := strconv.Atoi(nobody.Uid)
	gid, _ := strconv.Atoi(nobody.Gid)
	return &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}, os.Chown(dir, uid, gid)
}

func startCluster() error {
	bin, err := programs()
	if err != nil {
		return err
	}
	// A socket's path must be short, and its folder open to that user.
	if cluster.dir, err = os.MkdirTemp("/tmp", "bulkhead-pg-"); err != nil {
		return err
	}
	cluster.stop = func() { _ = os.RemoveAll(cluster.dir) }
	as, err := unprivileged(cluster.dir)
	if err != nil {
		return err
	}
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(name, args...)
		cmd.Dir, cmd.SysProcAttr, cmd.Env = cluster.dir, as, []string{"PATH=/usr/bin:/bin", "LC_ALL=C"}
		return cmd
	}
	if out, err := command(filepath.Join(bin, "initdb"), "-D", "data", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--no-locale", "--no-sync").CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, out)
	}
	// The shell stops the server when its input closes, which it does however this process ends.
	server := command("sh", "-c", `"$0" -D data -k "$PWD" -c listen_addresses= -c fsync=off -c max_connections=400 >log 2>&1 & read _; kill -QUIT $!; wait; rm -rf "$PWD"`,
		filepath.Join(bin, "postgres"))
	var input io.Closer
	if input, err = server.StdinPipe(); err != nil {
		return err
	}
	if err := server.Start(); err != nil {
		return err
	}
	cluster.stop = func() {
		_ = input.Close()
		_ = server.Wait()
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if err = administer("SELECT 1"); err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			log, _ := os.ReadFile(filepath.Join(cluster.dir, "log"))
			return fmt.Errorf("PostgreSQL did not start: %w\n%s", err, log)
		}
	}
}
