package api

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"
)

func resolve(peer string, header http.Header) (seen *http.Request) {
	request := httptest.NewRequest(http.MethodGet, "/", nil)
	request.RemoteAddr, request.Host, request.Header = peer, "inner", header
	Proxies{netip.MustParsePrefix("10.0.0.0/8")}.Resolve(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { seen = r })).ServeHTTP(nil, request)
	return seen
}

func TestTheClientIsTheRightMostUntrustedHop(t *testing.T) {
	for want, lines := range map[string][]string{
		"10.0.0.1":    nil,
		"192.0.2.1":   {"198.51.100.9, 192.0.2.1,10.0.0.2"},
		"192.0.2.2":   {"198.51.100.9", "192.0.2.2:4711"},
		"192.0.2.3":   {"192.0.2.3, ::ffff:10.0.0.2"},
		"2001:db8::1": {"[2001:db8::1]:80"},
		"10.0.0.3":    {"192.0.2.1, unknown, 10.0.0.3"},
		"10.0.0.4":    {"10.0.0.4, 10.0.0.2"},
	} {
		if got := resolve("10.0.0.1:9", http.Header{"X-Forwarded-For": lines}).RemoteAddr; got != want {
			t.Errorf("%q: got %s, want %s", lines, got, want)
		}
	}
}

func FuzzForwardedHeaders(f *testing.F) {
	f.Add("192.0.2.1, 10.0.0.2", "https", "a.example, b.example:8443")
	f.Fuzz(func(t *testing.T, hops, scheme, host string) {
		header := http.Header{"X-Forwarded-For": {hops}, "X-Forwarded-Proto": {scheme}, "X-Forwarded-Host": {host}}
		if r := resolve("192.0.2.9:9", header); r.RemoteAddr != "192.0.2.9" || r.Host != "inner" || r.URL.Scheme != "http" {
			t.Errorf("a stranger was believed: %s %s %s", r.RemoteAddr, r.URL.Scheme, r.Host)
		}
		r := resolve("10.0.0.1:9", header)
		if _, err := netip.ParseAddr(r.RemoteAddr); err != nil || r.Host == "" || r.URL.Scheme != "http" && r.URL.Scheme != "https" {
			t.Errorf("a proxy's request became %q %q %q", r.RemoteAddr, r.URL.Scheme, r.Host)
		}
	})
}
