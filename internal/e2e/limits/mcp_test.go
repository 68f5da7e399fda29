package limits

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/mcp"
)

// serveMCP gives the profile a server whose tools are only these.
func (x *trial) serveMCP(tools ...*sdk.Tool) {
	server := mcp.Start(x.T, mcp.Options{JSON: true})
	server.Intercept(func(w http.ResponseWriter, r mcp.Request) bool {
		if r.Method == "tools/list" && tools != nil {
			r.Answer(w, encode(object{"tools": tools}))
		}
		return r.Method == "tools/list" && tools != nil
	})
	x.configure("toolsets: []\nmcp_servers: {s: {url: " + server.URL + "}}")
}

// offered is a row for the tools that a server lists. The model must be offered a text of theirs.
func offered(name string, most int, list func(n int) (tools []*sdk.Tool, want string)) limit {
	const lost = "it is not offered whole"
	return limit{name: "mcp: " + name, at: most, says: lost, try: func(x *trial, n int) (string, string) {
		tools, want := list(n)
		x.serveMCP(tools...)
		e2e.Eventually(x.T, "the tools are listed", func() bool {
			x.Ask(x.profile, "s", "a")
			return strings.Contains(x.texts(x.path("status")), "state=connected")
		})
		x.Ask(x.profile, "s", "a")
		if !strings.Contains(string(x.last.Load().Body), want) {
			return "", lost
		}
		return "", ""
	}}
}

func mcpLimits() []limit {
	anything := object{"type": "object"}
	return append([]limit{
		offered("a server's tools", 100, func(n int) (tools []*sdk.Tool, want string) {
			for _, name := range names(n) {
				tools = append(tools, &sdk.Tool{Name: name, InputSchema: anything})
			}
			return tools, numbered(n)
		}),
		offered("a tool's name", 64, func(n int) ([]*sdk.Tool, string) {
			name := padded("mcp__s__", "", n)
			return []*sdk.Tool{{Name: strings.TrimPrefix(name, "mcp__s__"), InputSchema: anything}}, name
		}),
		offered("a description", 4*kib, func(n int) ([]*sdk.Tool, string) {
			return []*sdk.Tool{{Name: "t", Description: letters(n), InputSchema: anything}}, letters(n)
		}),
		offered("a schema", 32*kib, func(n int) ([]*sdk.Tool, string) {
			text := letters(n - len(`{"description":"","properties":{},"type":"object"}`))
			return []*sdk.Tool{{Name: "t", InputSchema: object{"type": "object", "description": text, "properties": object{}}}}, "mcp__s__t"
		}),
		{name: "mcp: a result's images", at: 8, says: "8 are shown", try: func(x *trial, n int) (string, string) {
			x.serveMCP()
			image := object{"type": "image", "mimeType": "image/png", "data": blackPNG(2, 2, grey, 8)}
			_, refusal := x.use("mcp__s__answer", e2e.Args{"result": object{"content": slices.Repeat([]object{image}, n)}})
			if shown := len(x.last.Load().LastMessage().Images); shown != n {
				return "", fmt.Sprint(shown, " are shown ", refusal)
			}
			return "", refusal
		}},
	}, heavy(
		limit{name: "mcp: a result", at: mib, says: "the limit is 1048576", try: func(x *trial, n int) (string, string) {
			x.serveMCP()
			_, refusal := x.use("mcp__s__big", e2e.Args{"bytes": n})
			if end := x.last.Load().LastMessage().Text; strings.Contains(end, "[cut:") {
				return "", end[max(0, len(end)-300):]
			}
			return "", refusal
		}},
		// The limit counts the protocol's own syntax too.
		limit{name: "mcp: a message", at: 16*mib - kib, past: 16 * mib, says: "16 MiB", try: func(x *trial, n int) (string, string) {
			x.serveMCP()
			_, refusal := x.use("mcp__s__big", e2e.Args{"bytes": n})
			return "", refusal
		}},
	)...)
}
