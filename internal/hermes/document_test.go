package hermes

import (
	"strings"
	"testing"
)

func TestTwoNamesThatBecomeOneKeepTheFirstAndNoteTheSecond(t *testing.T) {
	for what, config := range map[string]string{
		"MCP servers": "mcp_servers:\n  a.b: {command: first}\n  a_b: {command: second}\n",
		"webhooks":    "webhook:\n  routes:\n    a.b: {secret: one-long-secret, prompt: first}\n    a_b: {secret: one-long-secret, prompt: second}\n",
	} {
		got, _ := read(t, homeOf(t, files{"config.yaml": config}))
		if !strings.Contains(got, `"first"`) || strings.Contains(got, `"second"`) || !strings.Contains(got, "a_b: "+nameTaken) {
			t.Errorf("%s: %s", what, got)
		}
	}
}
