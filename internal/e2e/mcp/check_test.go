package mcp_test

import (
	"fmt"
	"net/http"
	"testing"

	"bulkhead/gateway"
	"bulkhead/internal/e2e"
	fake "bulkhead/internal/fake/mcp"
	"bulkhead/internal/fake/model"
)

func TestACheckTriesEveryPartAfresh(t *testing.T) {
	t.Parallel()
	s, crm := e2e.New(t, "").Start(), fake.Start(t, fake.Options{})
	spare := model.Start(t, func(model.Request) model.Answer { return model.Answer{Status: http.StatusUnauthorized} })
	s.PutProfile("acme", fmt.Sprintf(`
model: {provider: echo}
fallbacks: [{provider: openai-compatible, name: spare, base_url: %q}]
sandbox: none
mcp_servers: {crm: {url: %q}, locked: {url: %[2]q, bearer_secret: ABSENT}}`, spare.URL, crm.URL))
	check := func() (found string) {
		for _, f := range e2e.Items[gateway.Finding](s.Do(http.MethodPost, e2e.ProfilePath("acme", "check"), nil)) {
			found += fmt.Sprintln(f.Part, f.OK, f.Detail)
		}
		return found
	}
	e2e.Has(t, check(), "model true", "fallbacks[0] false", "mcp_servers.crm true tools: ", "mcp_servers.locked false", "ABSENT", "sandbox true none (warning: ")
	s.Do(http.MethodPost, e2e.ProfilePath("acme", "check")+"?part=fallbacks%5B0%5D", nil).Want(http.StatusOK, `"items":[{"part":"fallbacks[0]"`)
	crm.Intercept(on("tools/list", respond(503, "text/plain", "")))
	e2e.Has(t, check(), "mcp_servers.crm false", "503")
	crm.Intercept(func(http.ResponseWriter, fake.Request) bool { return false })
	e2e.Has(t, check(), "mcp_servers.crm true")
}
