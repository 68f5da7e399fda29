package admin_test

import (
	"fmt"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/telegram"
)

func TestASecretThatSeveralPartsLackIsNamedOnce(t *testing.T) {
	t.Parallel()
	s, url := e2e.New(t, "").Start(), telegram.Start(t).URL // nothing calls it without its secret
	s.PutProfile("shop", fmt.Sprintf(`{model: {provider: openai-compatible, name: m, base_url: %[1]q, api_key_secret: KEY},
 channels: {telegram: {token_secret: BOT, api_url: %[1]q}, discord: {token_secret: BOT, api_url: %[1]q}},
 mcp_servers: {crm: {url: %[1]q, bearer_secret: KEY}}}`, url))
	e2e.Equal(t, "missing", strings.Join(s.Status("shop").Missing, " "), "KEY BOT")
}
