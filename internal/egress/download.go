package egress

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

const maxDownloadRedirects = 10

// Origin is an address's scheme, host and port, spelled in one way.
func Origin(u *url.URL) string {
	port := ":" + portOf(u)
	return u.Scheme + "://" + strings.ToLower(strings.TrimSuffix(u.Host, port)) + port
}

func portOf(u *url.URL) string {
	if u.Scheme == "https" {
		return cmp.Or(u.Port(), "443")
	}
	return cmp.Or(u.Port(), "80")
}

// Download gets an address that the operator of ctx's profile configured, and follows redirects to any origin.
// Authorization is dropped for good at the first that leaves the origin; net/http would keep it for another port
// or a subdomain. No error holds more of an address than its host, since a redirect's query often grants access.
func (c *Clients) Download(ctx context.Context, address *url.URL, header http.Header) (*http.Response, error) {
	client, err := c.Trusted(ctx)
	if err != nil {
		return nil, err
	}
	for range maxDownloadRedirects + 1 {
		header = header.Clone()
		header.Set("Accept-Encoding", "identity") // the checksum is of the file as it was published
		response, err := client.Transport.RoundTrip((&http.Request{Method: http.MethodGet, URL: address, Header: header}).WithContext(ctx))
		if err != nil {
			return nil, fmt.Errorf("cannot reach %s: %w", address.Host, err)
		}
		if !slices.Contains([]int{301, 302, 303, 307, 308}, response.StatusCode) {
			return response, nil
		}
		_ = response.Body.Close()
		next, err := response.Location()
		if err != nil || !MayLead(address, next) {
			return nil, fmt.Errorf("%s redirects to an address that is not valid, or not https", address.Host)
		}
		if Origin(next) != Origin(address) {
			header = header.Clone()
			header.Del("Authorization")
		}
		address = next
	}
	return nil, fmt.Errorf("the download is redirected more than %d times", maxDownloadRedirects)
}

// MayLead reports whether an answer from one address may send us on to another: never from https to plain http.
func MayLead(from, to *url.URL) bool {
	return to.Host != "" && (to.Scheme == "https" || to.Scheme == "http" && from.Scheme == "http")
}
