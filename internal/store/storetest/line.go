package storetest

import (
	"bytes"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// Line is a way to a PostgreSQL database that can break between a commit and its answer.
type Line struct {
	URL    string
	marker atomic.Pointer[string]
	broken atomic.Int64
}

// NewLine relays to a database until the test ends, by when its clients must have gone.
func NewLine(t testing.TB, database string) *Line {
	t.Helper()
	config, err := pgconn.ParseConfig(database)
	require(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require(t, err)
	address := url.URL{Scheme: "postgres", User: url.UserPassword(config.User, config.Password), Host: listener.Addr().String(), Path: config.Database, RawQuery: "sslmode=disable"}
	l := &Line{URL: address.String()}
	var relays sync.WaitGroup
	relays.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial(pgconn.NetworkAddress(config.Host, config.Port))
			if err != nil {
				t.Error(err, client.Close())
				continue
			}
			var cut atomic.Bool
			relays.Go(func() { relay(client, server, l.watch(&cut)) })
			relays.Go(func() { relay(server, client, func([]byte) bool { return !cut.Load() }) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		relays.Wait()
	})
	return l
}

// BreakAfter lets the next transaction that carries the text commit, and hangs up instead of saying so.
func (l *Line) BreakAfter(text string) { l.marker.Store(&text) }

// Broken is how often that has happened.
func (l *Line) Broken() int { return int(l.broken.Load()) }

func (l *Line) watch(cut *atomic.Bool) func(request []byte) bool {
	marked := false
	return func(request []byte) bool {
		if marker := l.marker.Load(); marker != nil && bytes.Contains(request, []byte(*marker)) {
			marked = l.marker.CompareAndSwap(marker, nil)
		}
		if marked && bytes.Contains(request, []byte("commit\x00")) && cut.CompareAndSwap(false, true) {
			l.broken.Add(1)
		}
		return true
	}
}

// relay copies while passes agrees, and then closes both ends.
func relay(from, to io.ReadWriteCloser, passes func([]byte) bool) {
	defer func() { _, _ = from.Close(), to.Close() }()
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil || !passes(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
