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
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// Server is a throwaway PostgreSQL.
type Server struct {
	bin, dir string
	as       *syscall.SysProcAttr
	shell    *exec.Cmd // nil while it is stopped
	input    io.WriteCloser
}

// Shutdown is a way to stop PostgreSQL, named by its signal.
type Shutdown string

// The modes of pg_ctl stop.
const (
	Fast      Shutdown = "INT"
	Immediate Shutdown = "QUIT" // the next start recovers as from a crash
)

// OwnServer starts a PostgreSQL that one test may stop and start.
func OwnServer(t testing.TB) *Server {
	t.Helper()
	s := &Server{}
	t.Cleanup(s.remove)
	require(t, s.create())
	return s
}

// URL is that of its one database.
func (s *Server) URL() string { return s.url("postgres") }

func (s *Server) url(name string) string {
	return "postgres:///" + name + "?" + url.Values{"host": {s.dir}, "port": {"5432"}, "user": {"postgres"}}.Encode()
}

func (s *Server) administer(statement string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, s.URL())
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, statement)
	return errors.Join(err, conn.Close(ctx))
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

func (s *Server) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.SysProcAttr, cmd.Env = s.dir, s.as, []string{"PATH=/usr/bin:/bin", "LC_ALL=C"}
	return cmd
}

func (s *Server) create() (err error) {
	if s.bin, err = programs(); err != nil {
		return err
	}
	// A socket's path must be short, and its folder open to that user.
	if s.dir, err = os.MkdirTemp("/tmp", "bulkhead-pg-"); err != nil {
		return err
	}
	if s.as, err = unprivileged(s.dir); err != nil {
		return err
	}
	if out, err := s.command(filepath.Join(s.bin, "initdb"), "-D", "data", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--no-locale", "--no-sync").CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, out)
	}
	return s.Start()
}

// Start returns once the server takes connections.
func (s *Server) Start() (err error) {
	// The shell stops the server and removes it when its input closes, which it does however this process ends.
	shell := s.command("sh", "-c", `"$0" -D data -k "$PWD" -c listen_addresses= -c fsync=off -c max_connections=400 >>log 2>&1 &
		read signal; kill -"${signal:-QUIT}" $!; wait; [ -n "$signal" ] || rm -rf "$PWD"`, filepath.Join(s.bin, "postgres"))
	if s.input, err = shell.StdinPipe(); err != nil {
		return err
	}
	if err := shell.Start(); err != nil {
		return err
	}
	s.shell = shell
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if err = s.administer("SELECT 1"); err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
			return fmt.Errorf("PostgreSQL did not start: %w\n%s", err, log)
		}
	}
}

// Stop returns once the server has exited. It keeps its data.
func (s *Server) Stop(how Shutdown) error {
	shell := s.shell
	s.shell = nil
	_, err := fmt.Fprintln(s.input, how)
	return errors.Join(err, shell.Wait())
}

func (s *Server) remove() {
	if s.shell != nil {
		_ = s.input.Close()
		_ = s.shell.Wait()
	}
	_ = os.RemoveAll(s.dir)
}
