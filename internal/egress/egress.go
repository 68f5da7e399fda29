// Package egress makes every HTTP client. A pooled connection remembers who dialled it,
// so each profile has a transport of its own, which is closed with the profile.
package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/gorilla/websocket"

	"bulkhead/profiles"
)

// IdleTimeout is how long an unused connection stays open.
const IdleTimeout = time.Minute

// SweepName is the name of the goroutines that close unused connections.
const SweepName = "egress.sweep"

const (
	connectTimeout = 15 * time.Second
	maxRedirects   = 5
)

// Clients has the clients and the proxy of each profile.
type Clients struct {
	trusted  profiles.Local[*http.Client]
	guarded  profiles.Local[*http.Client]
	proxies  profiles.Local[*Proxy]
	resolver resolver
}

// NewClients makes an empty set.
func NewClients() *Clients {
	c := &Clients{resolver: &net.Resolver{}}
	c.trusted.Build = func(ctx context.Context) (*http.Client, error) {
		return &http.Client{CheckRedirect: sameOriginOnly, Transport: &transport{owner: ctx}}, nil
	}
	c.trusted.Drop = (*http.Client).CloseIdleConnections
	c.guarded.Build, c.guarded.Drop = c.newGuarded, (*http.Client).CloseIdleConnections
	c.proxies.Build, c.proxies.Drop = c.newProxy, func(p *Proxy) { p.transport.CloseIdleConnections() }
	return c
}

// Trusted returns the client of ctx's profile for addresses that the operator configured.
func (c *Clients) Trusted(ctx context.Context) (*http.Client, error) { return c.trusted.Get(ctx) }

// NewClient returns a client that belongs to no profile, for the command line.
// It has no overall timeout, keeps no cookies and takes no proxy from the environment.
func NewClient() *http.Client {
	return &http.Client{CheckRedirect: sameOriginOnly, Transport: &http.Transport{
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:     &tls.Config{MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout: connectTimeout,
		IdleConnTimeout:     IdleTimeout,
	}}
}

// sameOriginOnly hands any other redirect back as the answer. Keys travel in custom headers and
// in paths, which net/http would carry to the new host.
func sameOriginOnly(next *http.Request, via []*http.Request) error {
	if !sameOrigin(next.URL, via[0].URL) {
		return http.ErrUseLastResponse
	}
	if len(via) > maxRedirects {
		return errors.New("too many redirects")
	}
	return nil
}

func sameOrigin(a, b *url.URL) bool { return a.Scheme == b.Scheme && a.Host == b.Host }

// NewSocketDialer returns a WebSocket dialer that belongs to no profile, for the command line.
func NewSocketDialer() *websocket.Dialer {
	return &websocket.Dialer{HandshakeTimeout: connectTimeout}
}
