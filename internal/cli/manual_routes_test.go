package cli

import (
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
)

type apiRoute struct {
	method   string
	segments []string
}

var (
	// A route follows its method, or starts as only ours do.
	namedRoute = regexp.MustCompile(`^(?:(GET|PUT|POST|PATCH|DELETE) ([^ ?]+)|((?:/api/v1|/v1|/hooks|P|\.\.\.)/[^ ?]*[^ ?/]))`)
	localURL   = regexp.MustCompile(`(?:127\.0\.0\.1:8470|YOUR_SERVER|bots\.example\.com)(/(?:api|hooks)/[^ ?'"]+)`)
	// Such as {id}, NAME or telegram:ID.
	placeholder = regexp.MustCompile(`[{A-Z]`)
)

// otherServicesRoutes are the routes that the manual names, and that are not ours.
var otherServicesRoutes = []string{"POST /audio/transcriptions"}

func noVariables(string) string { return "" }

// servedRoutes reads the OpenAPI document of a server in this process.
func servedRoutes(t *testing.T) (routes []apiRoute) {
	t.Helper()
	c := &client{terminal: Terminal{Err: io.Discard, Getenv: noVariables}, folder: t.TempDir(), create: true}
	var document struct{ Paths map[string]map[string]any }
	err := c.get(t.Context(), "/openapi.json", &document)
	if closeErr := c.close(); err != nil || closeErr != nil {
		t.Fatal(err, closeErr)
	}
	for path, methods := range document.Paths {
		for method := range methods {
			routes = append(routes, apiRoute{strings.ToUpper(method), strings.Split(path, "/")[1:]})
		}
	}
	return routes
}

// is reports whether the manual means this route. A whole path may have values for its parameters.
// Any other is the route's end, after a start that its page abbreviates or leaves out.
func (r apiRoute) is(method, path string) bool {
	written := strings.Split(path, "/")[1:]
	whole := strings.HasPrefix(path, "/api/") || strings.HasPrefix(path, "/v1/") || strings.HasPrefix(path, "/hooks/")
	skipped := len(r.segments) - len(written)
	if method != "" && method != r.method || skipped < 0 || whole && skipped > 0 {
		return false
	}
	return slices.EqualFunc(r.segments[skipped:], written, func(ours, theirs string) bool {
		return ours == theirs || strings.HasPrefix(ours, "{") && (whole || placeholder.MatchString(theirs))
	})
}

func (p manualPage) routeFaults(routes []apiRoute) (faults []string) {
	check := func(method, path string) {
		if name := strings.TrimSpace(method + " " + path); !slices.Contains(otherServicesRoutes, name) &&
			!slices.ContainsFunc(routes, func(r apiRoute) bool { return r.is(method, path) }) {
			faults = append(faults, name+" is no route; if it is another service's, add it to otherServicesRoutes")
		}
	}
	var code []string
	for _, line := range p.prose {
		code = append(code, spansOf(line)...)
	}
	for _, block := range p.blocks {
		code = append(code, block.lines...)
	}
	for _, text := range code {
		if route := namedRoute.FindStringSubmatch(text); route != nil {
			check(route[1], route[2]+route[3])
		} else if url := localURL.FindStringSubmatch(text); url != nil {
			check("", url[1])
		}
	}
	return faults
}
