package cli

import (
	"net/netip"
	"strings"
	"testing"
	"unicode/utf8"

	"bulkhead/internal/yamldoc"
)

func FuzzATextInYAMLReadsBackTheSame(f *testing.F) {
	for _, seed := range []string{"plain words", "two\n  lines\n", "a: b", "no", "a\n\n# b\n---\nc", "\u2028\t\x7f", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || len(text) > 10_000 {
			t.Skip()
		}
		written := documentYAML(map[string]any{"soul": text, "toolsets": []any{text}})
		node, err := yamldoc.Source{Text: written, Line: 1}.Parse()
		if err != nil || len(node.Fields) != 2 || node.Fields[0].Value.Text != text || node.Fields[1].Value.Items[0].Text != text {
			t.Errorf("%q was written as %q, and does not read back: %v", text, written, err)
		}
	})
}

func FuzzATrustedProxyIsNeverWidened(f *testing.F) {
	for _, seed := range []string{"127.0.0.1", " 10.0.0.0/8", "::ffff:10.0.0.1/104", "::ffff:10.0.0.1/8", "fe80::1%eth0", "fe80::1%eth0/64", "a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		networks, err := parseProxies([]string{text})
		if err != nil {
			return
		}
		named, _, isRange := strings.Cut(strings.TrimSpace(text), "/")
		address, err := netip.ParseAddr(named)
		if err != nil || len(networks) != 1 || !networks[0].Contains(address.Unmap().WithZone("")) || !isRange && !networks[0].IsSingleIP() {
			t.Errorf("%q became %v", text, networks)
		}
	})
}
