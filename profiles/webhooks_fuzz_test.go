package profiles

import (
	"slices"
	"strings"
	"testing"
)

func FuzzAPromptIsCutOnlyAtItsFields(f *testing.F) {
	for _, seed := range []string{"See { issue.title } and {a.0}.", `\{not} {"json": 1}`, "{{a}}", "{a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, prompt string) {
		if texts, fields, err := (Webhook{Prompt: prompt}).PromptParts(); err == nil && (len(texts) != len(fields)+1 || len(fields) > maxPromptFields) {
			t.Errorf("the texts %q around the fields %q", texts, fields)
		}
		escaped := "{a.b}" + strings.ReplaceAll(prompt, "{", `\{`)
		texts, fields, err := Webhook{Prompt: escaped}.PromptParts()
		if len(escaped) <= maxPromptBytes && (!slices.Equal(texts, []string{"", prompt}) || !slices.Equal(fields, []string{"a.b"})) {
			t.Errorf("%q gave %q, %q, %v", escaped, texts, fields, err)
		}
	})
}
