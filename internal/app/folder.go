package app

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"bulkhead/internal/spawn"
)

// The files of a data folder.
const (
	workspacesFolder = "workspaces"
	nodesFolder      = "nodes" // the seats of further PostgreSQL nodes
	lockFile         = "lock"
	setUpLockFile    = "set-up.lock"
	databaseFile     = "bulkhead.db"
	masterKeyFile    = "master.key"
	// AdminTokenFile holds the admin token, unless the server is given one.
	AdminTokenFile = "admin.token"
	addressFile    = "server.json"   // while a server runs
	postgresFile   = "uses-postgres" // so that a command without --database does not start a second, empty database
)

// folder is a data folder that this process has locked. The lock ends with the process, however that ends.
type folder struct {
	dir  string
	seat string // the subfolder with the lock and the address; empty unless another node came first
	lock *os.File
}

// address is how a command reaches the server on its folder. The token lasts for that server's run.
type address struct {
	URL   string `json:"url"`
	Token string `json:"token"`
	PID   int    `json:"pid"`
}

var errLocked = errors.New("the data folder is locked")

func tryLock(dir, seat string) (*folder, error) {
	if err := os.MkdirAll(filepath.Join(dir, seat), 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the data folder; choose another with --data: %w", err)
	}
	lock, err := os.OpenFile(filepath.Join(dir, seat, lockFile), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot write to the data folder; run as its owner, or choose another with --data: %w", err)
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = lock.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, errLocked
		}
		return nil, fmt.Errorf("cannot lock the data folder %s; it must be on a file system with locks: %w", dir, err)
	}
	f := &folder{dir: dir, seat: seat, lock: lock}
	if err := f.removeAddress(); err != nil { // left by a server that was killed
		return nil, errors.Join(err, lock.Close())
	}
	return f, nil
}

// lockOrFind locks the folder, or returns the address of the server that has. It waits for a
// holder that has none: a command, or a server that is starting or stopping.
func lockOrFind(ctx context.Context, dir string, patience time.Duration) (*folder, *address, error) {
	for deadline := time.Now().Add(patience); ; {
		f, err := tryLock(dir, "")
		if !errors.Is(err, errLocked) {
			return f, nil, err
		}
		if found := readAddress(dir); found != nil {
			return nil, found, nil
		}
		if time.Now().After(deadline) || !spawn.Sleep(ctx, 20*time.Millisecond) {
			return nil, nil, fmt.Errorf("the data folder %s is in use by another bulkhead command, such as an open `bulkhead chat`; end that one first", dir)
		}
	}
}

// lockFreeSeat lets the nodes of one PostgreSQL database share a folder.
func lockFreeSeat(dir string) (*folder, error) {
	f, err := tryLock(dir, "")
	for seat := 2; errors.Is(err, errLocked); seat++ {
		f, err = tryLock(dir, filepath.Join(nodesFolder, strconv.Itoa(seat)))
	}
	return f, err
}

// exclusively keeps the other nodes on the folder waiting until release is called.
func (f *folder) exclusively() (release func(), err error) {
	lock, err := os.OpenFile(f.path(setUpLockFile), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return func() { _ = lock.Close() }, nil
}

// noteNode records which node has the seat. Whoever locks it next on this host knows that one to be dead.
func (f *folder) noteNode(id string) error {
	host, _ := os.Hostname()
	if err := f.lock.Truncate(0); err != nil {
		return err
	}
	_, err := f.lock.WriteAt([]byte(id+" "+host), 0)
	return err
}

func (f *folder) lastNode() string {
	note, _ := io.ReadAll(io.NewSectionReader(f.lock, 0, 1024)) // without it, the leases run out
	id, on, _ := strings.Cut(string(note), " ")
	if host, _ := os.Hostname(); on != host { // a lock on a shared volume may not reach other hosts
		return ""
	}
	return id
}

func readAddress(dir string) *address {
	var found address
	if data, err := os.ReadFile(filepath.Join(dir, addressFile)); err != nil || json.Unmarshal(data, &found) != nil {
		return nil
	}
	return &found
}

func (f *folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f *folder) has(name string) bool {
	_, err := os.Stat(f.path(name))
	return err == nil
}

// write puts a private file in place whole, and durably: losing the master key loses every secret.
func (f *folder) write(name string, data []byte) error {
	draft, err := os.OpenFile(f.path(name+".new"), os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = draft.Write(data)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), f.path(name)); err != nil {
		return err
	}
	dir, err := os.Open(f.dir)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (f *folder) writeAddress(a address) error {
	data, err := json.Marshal(a)
	if err != nil {
		return err
	}
	return f.write(filepath.Join(f.seat, addressFile), data)
}

func (f *folder) removeAddress() error {
	if err := os.Remove(f.path(filepath.Join(f.seat, addressFile))); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (f *folder) unlock() error { return errors.Join(f.removeAddress(), f.lock.Close()) }
