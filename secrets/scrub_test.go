package secrets_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"bulkhead/secrets"
)

func knowing(values ...string) *secrets.Scrubber {
	var scrubber secrets.Scrubber
	for _, value := range values {
		scrubber.Add(secrets.NewValue(value))
	}
	return &scrubber
}

func crowd(size int) (values []string) {
	for i := range size {
		values = append(values, fmt.Sprint(i, "-another-secret"))
	}
	return values
}

func TestScrub(t *testing.T) {
	values := []string{"sk-12345678", "sk-12345678-long", "5678-overlap", `pa"ss/w<ord`, "true", "pasted-with-newline\n"}
	few, many := knowing(values...), knowing(slices.Concat(crowd(20), values, crowd(20))...)
	for text, want := range map[string]string{
		"nothing here is true":             "nothing here is true",
		"sk-12345678":                      "[redacted]",
		"a sk-12345678-long b sk-12345678": "a [redacted] b [redacted]",
		"sk-12345678-overlap!":             "[redacted]!",
		`{"p":"pa\"ss/w<ord"}`:             `{"p":"[redacted]"}`,
		`{"p":"pa\"ss/w\u003cord"}`:        `{"p":"[redacted]"}`,
		"?p=pa%22ss%2Fw%3Cord&q":           "?p=[redacted]&q",
		"(pasted-with-newline)":            "([redacted])",
	} {
		if got, indexed := few.Scrub(text), many.Scrub(text); got != want || indexed != want {
			t.Errorf("%q became %q, and among many secrets %q; want %q", text, got, indexed, want)
		}
	}
}

func TestAStreamScrubsAsItsWholeTextDoesHoweverItIsCut(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.StringMatching(`[abé]{8,11}`), 1, 3).Draw(t, "secrets")
		piece := rapid.OneOf(rapid.SampledFrom(values), rapid.StringMatching(`[abé ]{0,9}`))
		text := []rune(strings.Join(rapid.SliceOfN(piece, 0, 8).Draw(t, "text"), ""))
		scrubber := knowing(append(crowd(rapid.SampledFrom([]int{0, 40}).Draw(t, "others")), values...)...)
		want := scrubber.Scrub(string(text))
		var shown, held string
		for len(text) > 0 {
			size := rapid.IntRange(1, min(12, len(text))).Draw(t, "size")
			var safe string
			safe, held = scrubber.Split(held + string(text[:size]))
			shown, text = shown+safe, text[size:]
		}
		if shown += scrubber.Scrub(held); shown != want {
			t.Fatalf("streamed %q, want %q", shown, want)
		}
		for _, value := range values {
			if strings.Contains(shown, value) {
				t.Fatalf("%q shows a secret", shown)
			}
		}
	})
}

func TestAStreamsPausesDoNotTellARightGuessFromAWrongOne(t *testing.T) {
	scrubber := knowing("sk-12345678")
	for text, wantSafe := range map[string]string{"he": "he", "try sk-1234": "try ", "try sk-9999": "try ", "try sk-99999999 ok": "try sk-99999999 ok"} {
		if safe, _ := scrubber.Split(text); safe != wantSafe {
			t.Errorf("of %q, %q was shown at once; want %q", text, safe, wantSafe)
		}
	}
}
