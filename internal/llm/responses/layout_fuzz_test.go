package responses

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
)

func FuzzNoLayoutLosesText(f *testing.F) {
	f.Add(`{"items":[{"type":"message","length":3},{"type":"reasoning"},{"type":"message","length":3}]}`, "one\n\ntwo")
	f.Add(`{"items":[{"type":"message","length":-1},{"type":"message","length":99}]}`, "changed")
	f.Fuzz(func(t *testing.T, opaque, text string) {
		l := readLayout(json.RawMessage(opaque))
		texts := l.split(text)
		if (texts != nil) != slices.ContainsFunc(l.Items, func(s slot) bool { return s.Type == messageItem }) {
			t.Fatalf("%+v gave %v", l, texts)
		}
		var inOrder []string
		for _, i := range slices.Sorted(maps.Keys(texts)) {
			inOrder = append(inOrder, texts[i])
		}
		if texts != nil && strings.Join(inOrder, betweenMessages) != text {
			t.Errorf("%q became %q", text, inOrder)
		}
	})
}
