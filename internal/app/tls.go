package app

import (
	"bufio"
	"context"
	"crypto/subtle"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync/atomic"

	"bulkhead/api"
)

// handler is the API behind what the connection says of its client.
func (a *App) handler() http.Handler {
	resolved := api.Proxies(a.config.TrustedProxies).Resolve(a.api)
	if a.certificate == nil {
		return resolved
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if secure := r.Context().Value(connKey{}).(*eitherConn).secure.Load(); secure != nil {
			state := secure.ConnectionState()
			r = r.WithContext(r.Context())
			r.TLS = &state
		} else if !a.mayBePlain(r) {
			w.Header().Set("Connection", "close")
			w.Header().Set("Content-Type", "application/problem+json")
			w.WriteHeader(http.StatusBadRequest)
			_, _ = io.WriteString(w, `{"type":"about:blank","title":"Bad Request","status":400,"code":"tls_required","detail":"this server speaks TLS; use https:// or wss://"}`+"\n")
			return
		}
		resolved.ServeHTTP(w, r)
	})
}

// mayBePlain passes those who know the server by an address that no certificate names: health
// probes, which carry nothing secret, and commands on its data folder, which have this run's token.
func (a *App) mayBePlain(r *http.Request) bool {
	return r.URL.Path == "/healthz" || r.URL.Path == "/readyz" ||
		subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+a.localToken.Reveal())) == 1
}

// secure puts the server behind its certificate, if it has one.
func (a *App) secure(server *http.Server) net.Listener {
	if a.certificate == nil {
		return a.listener
	}
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, conn)
	}
	return eitherListener{a.listener, &tls.Config{
		MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return a.certificate.current(a.ctx, a.log), nil },
	}}
}

type connKey struct{}

type eitherListener struct {
	net.Listener
	config *tls.Config
}

func (l eitherListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &eitherConn{Conn: conn, config: l.config}, nil
}

// eitherConn is TLS or plain, as its first byte says. That is awaited in the first Read, under the
// HTTP server's deadline, so that a silent client holds up no other.
type eitherConn struct {
	net.Conn
	config *tls.Config
	reader io.Reader
	secure atomic.Pointer[tls.Conn]
}

const handshakeRecord = 0x16

func (c *eitherConn) Read(buffer []byte) (int, error) {
	if c.reader == nil {
		peeked := bufio.NewReaderSize(c.Conn, 0) // larger reads pass its small buffer by
		first, err := peeked.Peek(1)
		if err != nil {
			return 0, err
		}
		if c.reader = peeked; first[0] == handshakeRecord {
			secure := tls.Server(peekedConn{c.Conn, peeked}, c.config)
			c.secure.Store(secure)
			c.reader = secure
		}
	}
	return c.reader.Read(buffer)
}

func (c *eitherConn) outer() net.Conn {
	if secure := c.secure.Load(); secure != nil {
		return secure
	}
	return c.Conn
}

func (c *eitherConn) Write(data []byte) (int, error) { return c.outer().Write(data) }
func (c *eitherConn) Close() error                   { return c.outer().Close() }

// CloseWrite lets the refusal of a body that was not read reach its sender.
func (c *eitherConn) CloseWrite() error {
	return c.outer().(interface{ CloseWrite() error }).CloseWrite()
}

type peekedConn struct {
	net.Conn
	reader io.Reader
}

func (c peekedConn) Read(buffer []byte) (int, error) { return c.reader.Read(buffer) }
