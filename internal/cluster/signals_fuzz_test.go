package cluster

import (
	"strings"
	"testing"
	"unicode/utf8"

	"bulkhead/internal/store"
)

func FuzzABatchIsHeardAsItWasSent(f *testing.F) {
	f.Add(`{"t":"a b"}`+"\n", uint8(0))
	f.Add(strings.Repeat("é 𝄞", 20), uint8(255))
	f.Add("node 1 0 ", uint8(1))
	f.Fuzz(func(t *testing.T, line string, repeats uint8) {
		new(heard).take(line) // anyone with the database can notify
		sent := strings.Repeat(strings.ToValidUTF8(line, "?"), 1+int(repeats))
		var h heard
		notices := split("node", 1, sent)
		for i, notice := range notices {
			if len(notice) > store.MaxNotice || !utf8.ValidString(notice) {
				t.Fatalf("PostgreSQL would refuse %q", notice)
			}
			from, text, gap := h.take(notice)
			if last := i == len(notices)-1; gap || last && (from != "node" || text != sent) || !last && text != "" {
				t.Fatalf("notice %d of %d gave %q from %q, gap %t", i+1, len(notices), text, from, gap)
			}
		}
	})
}
