package egress

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/idna"

	"bulkhead/internal/spawn"
)

const maxIdle = 64 // connections of one profile

// transport is one profile's pool of HTTP/1.1 connections to trusted addresses. It works on its caller's goroutine:
// http.Transport keeps two more for each connection, which is most of what a quiet bot would cost.
// Package net/http still writes each request and reads each answer.
type transport struct {
	owner context.Context // of its timer and goroutines
	roots *x509.CertPool  // nil for the system's

	mu       sync.Mutex
	idle     []*connection // the longest unused first
	sweeping bool
	closed   bool
}

// RoundTrip repeats only a GET, and only if a connection that was used before gave no answer.
func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	origin := Origin(request.URL)
	if conn := t.take(origin); conn != nil {
		response, err := conn.exchange(request, t.keep)
		if err == nil || request.Context().Err() != nil || request.Method != http.MethodGet || hasBody(request) {
			return response, err
		}
	}
	conn, err := t.dial(request, origin)
	if err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, causeOr(request.Context(), err)
	}
	return conn.exchange(request, t.keep)
}

func (t *transport) dial(request *http.Request, origin string) (*connection, error) {
	if !onTheWeb(request.URL.Scheme) || request.URL.Hostname() == "" {
		return nil, errors.New("it is not an http or https address")
	}
	host := request.URL.Hostname()
	if ascii, err := idna.Lookup.ToASCII(host); err == nil { // else it is an address, or a name that only DNS allows
		host = ascii
	}
	ctx, cancel := context.WithTimeout(request.Context(), connectTimeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(host, portOf(request.URL)))
	if err != nil {
		return nil, err
	}
	stream := socket
	if request.URL.Scheme == "https" {
		secured := tls.Client(socket, &tls.Config{MinVersion: tls.VersionTLS12, ServerName: host, RootCAs: t.roots})
		if err := secured.HandshakeContext(ctx); err != nil {
			_ = socket.Close()
			return nil, err
		}
		stream = secured
	}
	return newConnection(t.owner, origin, socket.(*net.TCPConn), stream), nil
}

// take returns an idle connection that its server has not closed, or nil.
func (t *transport) take(origin string) *connection {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i, conn := range slices.Backward(t.idle) {
		if conn.origin != origin {
			continue
		}
		if t.idle = slices.Delete(t.idle, i, i+1); conn.isQuiet() {
			return conn
		}
		conn.close()
	}
	return nil
}

func (t *transport) keep(conn *connection) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		conn.close()
		return
	}
	conn.idleSince = time.Now()
	if t.idle = append(t.idle, conn); len(t.idle) > maxIdle {
		t.closeOldest(1)
	}
	t.sweepIn(IdleTimeout)
}

// sweepIn and closeOldest need t.mu.
func (t *transport) sweepIn(delay time.Duration) {
	if !t.sweeping {
		t.sweeping = true
		spawn.After(t.owner, SweepName, delay, t.sweep)
	}
}

func (t *transport) closeOldest(count int) {
	for _, conn := range t.idle[:count] {
		conn.close()
	}
	t.idle = slices.Delete(t.idle, 0, count)
}

func (t *transport) sweep(context.Context) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for len(t.idle) > 0 && time.Since(t.idle[0].idleSince) >= IdleTimeout {
		t.closeOldest(1)
	}
	if t.sweeping = false; len(t.idle) > 0 {
		t.sweepIn(IdleTimeout - time.Since(t.idle[0].idleSince))
	}
}

// CloseIdleConnections ends the pool: a connection that is in use closes after its answer.
func (t *transport) CloseIdleConnections() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	t.closeOldest(len(t.idle))
}
