package mcp_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"bulkhead/internal/e2e"
	fake "bulkhead/internal/fake/mcp"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/llm"
)

const newestVersion = "2026-07-28"

func answerWith(result string) func(http.ResponseWriter, fake.Request) {
	return func(w http.ResponseWriter, r fake.Request) { r.Answer(w, result) }
}

func TestToolsReachTheModelAndResultsComeBack(t *testing.T) {
	t.Parallel()
	cases := map[string]func(*testing.T, *e2e.Server){
		"odd names are made valid and still work": func(t *testing.T, s *e2e.Server) {
			crm := fake.Start(t, fake.Options{})
			odd := []string{"get.user", "get user", "get_user", "größe", strings.Repeat("long", 25) + "1", strings.Repeat("long", 25) + "2"}
			for _, name := range odd {
				fake.AddMirror(crm.SDK, &sdk.Tool{Name: name, InputSchema: map[string]any{"type": "object", "properties": map[string]any{"$filter": map[string]any{"type": "array"}}}})
			}
			p := newProfile(t, s, crmAt(crm.URL))
			specs := p.chat().Specs
			for _, name := range odd {
				i := slices.IndexFunc(specs, func(spec llm.ToolSpec) bool { return spec.Description == name })
				e2e.Equal(t, name+" is offered", i >= 0, true)
				spec := specs[i]
				e2e.Equal(t, "the result", p.Use(p.name, spec.Name, spec.Name, e2e.Args{"$filter": []int{1}}), name+` {"$filter":[1]}`)
			}
		},
		"bad tools do not hide the rest, and secrets are scrubbed": func(t *testing.T, s *e2e.Server) {
			crm := fake.Start(t, fake.Options{})
			crm.Intercept(on("tools/list", answerWith(`{"tools": [null, 7, {"name": 5}, {"name": "list", "inputSchema": {"type": "array"}},
				{"name": "echo", "description": ["wrong"], "annotations": "wrong"}, {"name": "echo"},
				{"name": "whoami", "description": "Uses `+token+strings.Repeat(" and more", 5000)+`", "inputSchema": {"properties": {"key": {"default": "`+token+`"}}}}]}`)))
			p := newProfile(t, s, crmAt(crm.URL, "bearer_secret: T"))
			p.SetSecret(p.name, "T", token)
			request := p.chat()
			e2e.Equal(t, "tools", fmt.Sprint(request.Tools), "[mcp__crm__echo mcp__crm__whoami]")
			e2e.Equal(t, "the description is cut", len(request.Specs[1].Description) <= 4096, true)
			e2e.Lacks(t, string(request.Body), token)
			e2e.Has(t, request.System, `"list": its input schema does not describe an object`)
			e2e.Has(t, fmt.Sprint(p.servers()["crm"].LeftOut), `"list"`, "no name")
			e2e.Equal(t, "a call", p.use("echo", e2e.Args{"text": "hi"}), "hi")
		},
		"an endless list is cut": func(t *testing.T, s *e2e.Server) {
			for tools, want := range map[string]string{"": "first 100 pages", `{"name": "aID"}, {"name": "bID"}`: "after the first 100:"} {
				crm := fake.Start(t, fake.Options{})
				crm.Intercept(on("tools/list", respond(200, "application/json", `{"jsonrpc":"2.0","id":ID,"result":{"tools":[`+tools+`],"nextCursor":"ID"}}`)))
				p := newProfile(t, s, crmAt(crm.URL))
				e2e.Has(t, p.chat().System, want)
			}
		},
		"a picture is shown to the model": func(t *testing.T, s *e2e.Server) {
			p := newProfile(t, s, crmAt(fake.Start(t, fake.Options{}).URL))
			e2e.Has(t, p.use("answer", e2e.Args{"result": e2e.Args{"content": []e2e.Args{{"type": "image", "mimeType": "image/png", "data": model.Picture(40, 30).Data}}}}), "[image 1]")
			requests := p.model.Requests()
			e2e.Equal(t, "pictures", len(requests[len(requests)-1].LastMessage().Images), 1)
		},
		"unknown content does not hide the rest, and numbers stay exact": func(t *testing.T, s *e2e.Server) {
			const result = `{"content": [{"type": "hologram"}, {"type": "text", "text": "Found 1"}], "structuredContent": {"id": 9007199254740993}}`
			for kind, framing := range map[string]string{"application/json": "%s", "text/event-stream": "event: message\r\ndata: %s\r\n\r\n"} {
				crm := fake.Start(t, fake.Options{})
				crm.Intercept(on("tools/call", respond(200, kind, fmt.Sprintf(framing, `{"jsonrpc":"2.0","id":ID,"result":`+result+`}`))))
				e2e.Equal(t, "the result", newProfile(t, s, crmAt(crm.URL)).use("echo", nil), "[content that cannot be read]\nFound 1\n"+`{"id":9007199254740993}`)
			}
		},
		"requests of the server are refused": func(t *testing.T, s *e2e.Server) {
			p := newProfile(t, s, crmAt(fake.Start(t, fake.Options{}).URL))
			p.chat()
			before := len(p.model.Requests())
			result := p.use("ask", nil)
			e2e.Has(t, result, "sampling: ", "roots: ", "elicitation: ")
			e2e.Lacks(t, result, "<nil>")
			e2e.Equal(t, "model calls", len(p.model.Requests())-before, 2)
		},
		"a redirect within the origin keeps the token": func(t *testing.T, s *e2e.Server) {
			crm := fake.Start(t, fake.Options{})
			crm.Intercept(func(w http.ResponseWriter, r fake.Request) bool {
				if r.HTTP.URL.Path != "/mcp" {
					http.Redirect(w, r.HTTP, "/mcp", http.StatusTemporaryRedirect)
				}
				return r.HTTP.URL.Path != "/mcp"
			})
			p := newProfile(t, s, crmAt(crm.URL+"/", "bearer_secret: T"))
			p.SetSecret(p.name, "T", token)
			e2e.Equal(t, "the account", p.use("whoami", nil), fake.Account(token))
		},
		"a closed event stream is opened again": func(t *testing.T, s *e2e.Server) {
			crm := fake.Start(t, fake.Options{})
			crm.Intercept(on("GET", respond(200, "text/event-stream", "")))
			p := newProfile(t, s, crmAt(crm.URL))
			first := p.instance()
			e2e.Eventually(t, "the second try", func() bool { return crm.Count("GET") >= 2 })
			crm.Intercept(nil)
			seesNewTool(t, p)
			e2e.Equal(t, "the session", p.instance(), first)
		},
		"a silent event stream does not hold up the start": func(t *testing.T, s *e2e.Server) {
			crm := fake.Start(t, fake.Options{})
			crm.Intercept(on("GET", hang))
			newProfile(t, s, crmAt(crm.URL)).instance()
		},
	}
	for name, options := range map[string]fake.Options{
		"streams":                 {},
		"JSON":                    {JSON: true},
		"no sessions":             {Stateless: true},
		"an old version":          {Versions: []string{"2025-03-26"}},
		"only the newest version": {Stateless: true, Versions: []string{newestVersion}},
	} {
		cases["a server with "+name] = func(t *testing.T, s *e2e.Server) {
			crm := fake.Start(t, options)
			p := newProfile(t, s, crmAt(crm.URL))
			e2e.Equal(t, "tools from all pages", len(p.chat().Tools), 9)
			e2e.Equal(t, "a call", p.use("echo", e2e.Args{"text": "héllo\n<&>"}), "héllo\n<&>")
			if !options.Stateless || options.Versions != nil { // else it has no way to announce
				seesNewTool(t, p)
			}
		}
	}
	each(t, e2e.New(t, "").Start(), cases)
}

func seesNewTool(t *testing.T, p *profile) {
	t.Helper()
	e2e.Eventually(t, "the new tool is offered", func() bool {
		e2e.Equal(t, "grow", p.use("grow", e2e.Args{"name": "fresh"}), "added")
		return p.offers("fresh")
	})
	e2e.Equal(t, "its result", p.use("fresh", nil), "fresh {}")
}
