package api

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// Proxies are the networks whose X-Forwarded-For, -Proto and -Host headers are believed.
type Proxies []netip.Prefix

// Resolve has next see each request as its client made it: RemoteAddr is the client's IP address,
// and URL.Scheme and Host are those that the client used. None of them ever authenticates.
func (p Proxies) Resolve(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seen, target := *r, *r.URL
		seen.URL, target.Scheme = &target, "http"
		if r.TLS != nil {
			target.Scheme = "https"
		}
		peer := parseHop(r.RemoteAddr)
		if p.trust(peer) {
			peer = p.client(peer, listed(r.Header, "X-Forwarded-For"))
			// The last value is the nearest proxy's. One before it may be the client's own.
			if scheme := strings.ToLower(last(listed(r.Header, "X-Forwarded-Proto"))); scheme == "http" || scheme == "https" {
				target.Scheme = scheme
			}
			if host := last(listed(r.Header, "X-Forwarded-Host")); host != "" && strings.Trim(strings.ToLower(host), hostAlphabet) == "" {
				seen.Host = host
			}
		}
		if peer.IsValid() {
			seen.RemoteAddr = peer.String()
		}
		next.ServeHTTP(w, &seen)
	})
}

const hostAlphabet = idAlphabet + ".-_:[]"

func (p Proxies) trust(address netip.Addr) bool {
	return slices.ContainsFunc(p, func(network netip.Prefix) bool { return network.Contains(address) })
}

// client is the right-most hop that is no trusted proxy. What stands left of it, it may have made up.
func (p Proxies) client(peer netip.Addr, hops []string) netip.Addr {
	for _, text := range slices.Backward(hops) {
		hop := parseHop(text)
		if !hop.IsValid() || !p.trust(peer) {
			break
		}
		peer = hop
	}
	return peer
}

// parseHop takes an address with or without a port, and returns the zero one for anything else.
func parseHop(text string) netip.Addr {
	address, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"))
	if err != nil {
		withPort, _ := netip.ParseAddrPort(text)
		address = withPort.Addr()
	}
	return address.Unmap().WithZone("")
}

// listed returns the comma-separated values of every line of a header. There is at least one, which may be empty.
func listed(header http.Header, name string) []string {
	values := strings.Split(strings.Join(header.Values(name), ","), ",")
	for i, value := range values {
		values[i] = strings.TrimSpace(value)
	}
	return values
}

func last(values []string) string { return values[len(values)-1] }
