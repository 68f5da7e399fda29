package egress

import (
	"context"
	"crypto/x509"
	"net/http"
	"net/netip"
)

const MaxProxyConnections = maxProxyConnections

// Lookup stands in for DNS.
type Lookup func(host string) []netip.Addr

func (l Lookup) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	return l(host), nil
}

func NewClientsWith(lookup Lookup) *Clients {
	c := NewClients()
	c.resolver = lookup
	return c
}

// Trust makes a trusted client accept a test server's certificate.
func Trust(client *http.Client, certificate *x509.Certificate) {
	roots := x509.NewCertPool()
	roots.AddCert(certificate)
	client.Transport.(*transport).roots = roots
}

// Age makes a trusted client's oldest idle connection overdue, sweeps, and returns how many are left.
func Age(ctx context.Context, client *http.Client) int {
	t := client.Transport.(*transport)
	t.idle[0].idleSince = t.idle[0].idleSince.Add(-IdleTimeout)
	t.sweep(ctx)
	return len(t.idle)
}

// SeesHangUp reports whether the end of a trusted client's one idle connection has reached it.
func SeesHangUp(client *http.Client) bool { return !client.Transport.(*transport).idle[0].isQuiet() }
