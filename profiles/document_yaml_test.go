package profiles

import (
	"bytes"
	"testing"
)

func TestADocumentIsWrittenAsAPersonWouldWriteIt(t *testing.T) {
	const text = `name: acme
description: Answers the shop's customers, politely.
soul: |
  Be brief: very.

    # Never guess.
model:
  provider: openai-compatible
  name: "1.10"
  base_url: http://127.0.0.1:9000/v1
  timeout: 90s
  price:
    input: 0.15
toolsets: [file, web]
channels:
  telegram:
    owners: ["9007199254740993", "*"]
    require_mention: false
    routes:
      - chat: "-100200"
        profile: family
  discord: {}
`
	if got := mustParse(t, text).yaml(); got != text {
		t.Errorf("got\n%s", got)
	}
}

func TestEveryKeyIsWrittenAsYAML(t *testing.T) {
	doc := mustParse(t, everyKey)
	if text := doc.yaml(); text[0] == '{' || !bytes.Equal(mustParse(t, text).encode(), doc.encode()) {
		t.Errorf("got\n%s", text)
	}
}

func FuzzAWrittenDocumentReadsBackTheSame(f *testing.F) {
	for _, soul := range []string{"", "null", "a: b #c", " a\nb", "a\n\n", "a\r\nb", "a\n---\nb", "\ta\n\tb", "a \nb", "\"\\\u2028\ufeff\x00", "a\n\U0010ff3a"} {
		f.Add(soul)
	}
	f.Fuzz(func(t *testing.T, soul string) {
		doc := mustParse(t, string(encodeJSON(map[string]any{"name": "acme", "soul": string([]rune(soul)), "toolsets": []any{}})))
		if again := mustParse(t, doc.yaml()); !bytes.Equal(again.encode(), doc.encode()) {
			t.Errorf("%s became %s", doc.encode(), again.encode())
		}
	})
}
