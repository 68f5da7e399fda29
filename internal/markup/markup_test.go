package markup

import (
	"encoding/json"
	"fmt"
	"html"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	fake "bulkhead/internal/fake/telegram"
)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// rendered holds each part as a person would see it.
type rendered struct{ formatted, plain []string }

// render checks all that must hold for any input.
func render(t failer, markdown string) rendered {
	t.Helper()
	renderer := Telegram()
	parts := renderer.Render(markdown)
	if (len(parts) == 0) != (strings.TrimSpace(markdown) == "") {
		t.Fatalf("%d parts for %.200q", len(parts), markdown)
	}
	var r rendered
	for _, part := range parts {
		text, entities, err := fake.Parse(part.Formatted, "HTML")
		if err != nil || len(entities) >= 100 {
			t.Fatalf("%v, %d entities in %.200q", err, len(entities), part.Formatted)
		}
		if _, _, err := fake.Parse(part.Plain, ""); err != nil {
			t.Fatalf("plain: %v in %.200q", err, part.Plain)
		}
		for _, e := range entities {
			if !wellNested(e) || e.Tag == "a" && (!webScheme.MatchString(e.URL) || !strings.Contains(part.Plain, e.URL)) {
				t.Fatalf("bad entity %+v in %.200q", e, part.Formatted)
			}
		}
		r.formatted, r.plain = append(r.formatted, text), append(r.plain, part.Plain)
	}
	if doc, ok := renderer.format(clean(markdown)); ok && visible(doc.text) != "" && visible(doc.text) != visible(r.formatted...) {
		t.Fatalf("splitting changed the text of %.200q", markdown)
	}
	return r
}

var webScheme = regexp.MustCompile(`^(?i:https?://|mailto:)`)

func wellNested(e fake.Entity) bool {
	outer := strings.Join(e.Inside, " ")
	switch e.Tag {
	case "blockquote":
		return outer == ""
	case "pre":
		return outer == "" || outer == "blockquote"
	case "code":
		return slices.Contains([]string{"", "blockquote", "pre", "blockquote pre"}, outer)
	}
	return !slices.Contains(e.Inside, e.Tag) && !slices.Contains(e.Inside, "pre") && !slices.Contains(e.Inside, "code")
}

func visible(texts ...string) string {
	return strings.Join(strings.FieldsFunc(strings.Join(texts, ""), isBlank), "")
}

var examples = [][2]string{
	{"Hello, world! ", "Hello, world!"},
	{"**b** *i* ~~s~~ `c`", "<b>b</b> <i>i</i> <s>s</s> <code>c</code>"},
	{"**a `c` b**", "<b>a </b><code>c</code><b> b</b>"},
	{"# Title\r\ntext\r\nmore", "<b>Title</b>\n\ntext\nmore"},
	{"1 < 2 & <b>x</b><br>", "1 &lt; 2 &amp; &lt;b&gt;x&lt;/b&gt;&lt;br&gt;"},
	{"<!-- note -->", "&lt;!-- note --&gt;"},
	{`\*a\* &copy; \&amp; snake_case_name`, "*a* © &amp;amp; snake_case_name"},
	{"- a\n  - b\n- c", "• a\n   • b\n• c"},
	{"1. a\n1. b\n1. c", "1. a\n2. b\n3. c"},
	{"3. a\n7. b\n\n> 1. c\n> 12. d", "3. a\n7. b\n\n<blockquote>1. c\n12. d</blockquote>"},
	{"> a\n>> b\n\n> c", "<blockquote>a\n\nb</blockquote>\n\n<blockquote>c</blockquote>"},
	{"```go\n\tif a < b {\n```", "<pre><code class=\"language-go\">\tif a &lt; b {</code></pre>"},
	{"```sh ls -l\npwd", "<pre><code class=\"language-sh\">ls -l\npwd</code></pre>"},
	{"```a\"b\nc\n```", "<pre>a\"b\nc</pre>"},
	{"[`a` **b**](https://x.example/?a=1&b=\"2\")", `<a href="https://x.example/?a=1&amp;b=&#34;2&#34;">a <b>b</b></a>`},
	{"[mail](mailto:a@x.example 'Write')", `<a href="mailto:a@x.example">mail</a> (Write)`},
	{"[me](tg://user?id=1) <tg://x>", "me (<code>tg://user?id=1</code>) <code>tg://x</code>"},
	{"[app](http://localhost:80) [doc](a.md)", "app (<code>http://localhost:80</code>) doc (a.md)"},
	{"![](https://x.example/a.png)", `<a href="https://x.example/a.png">https://x.example/a.png</a>`},
	{"[![a](https://i.example)](https://x.example)", `<a href="https://x.example">a (https://i.example)</a>`},
	{"[a][1]\n\n[1]: https://x.example\n[2]: https://y.example", "<a href=\"https://x.example\">a</a>\n\n[2]: https://y.example"},
	{"| name | n |\n|---|--:|\n| 日本 | 10 |\n| [a](b) | 5 | extra |", "<pre>name  |  n\n------+---\n日本  | 10\na (b) |  5 | extra</pre>"},
	{"#", "#"},
	{"\u200B", "…"},
	{"a\x00\xff", "a\uFFFD\uFFFD"},
}

func TestFormatting(t *testing.T) {
	for _, example := range examples {
		render(t, example[0])
		if got := Telegram().Render(example[0]); len(got) != 1 || got[0].Formatted != example[1] {
			t.Errorf("%q:\n got %+v\nwant %q", example[0], got, example[1])
		}
	}
}

func TestArithmeticIsNotEmphasis(t *testing.T) {
	got := Telegram().Render("2*3*4 = **24**, 2**3 = *8*")[0].Formatted
	if want := "2*3*4 = <b>24</b>, 2**3 = <i>8</i>"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPlainKeepsTargets(t *testing.T) {
	got := render(t, "**see** [this](https://x.example/a) or <https://y.example>").plain[0]
	if want := "see this (https://x.example/a) or https://y.example"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCutsPreferLargerBreaks(t *testing.T) {
	a, b, c := strings.Repeat("a", 2500), strings.Repeat("b", 1000), strings.Repeat("c", 1000)
	const family = "👨\u200D👩\u200D👧"
	for markdown, first := range map[string]string{
		a + "\n\n" + b + "\n" + c:          a,
		a + "\n" + b + " " + c:             a,
		a + " " + b + c:                    a,
		"a " + a + b + c:                   ("a " + a + b + c)[:telegramUnits],
		"x" + strings.Repeat("😀", 3000):    "x" + strings.Repeat("😀", 2047),
		"x" + strings.Repeat(family, 1000): "x" + strings.Repeat(family, 511),
	} {
		if got := render(t, markdown).formatted; len(got) != 2 || got[0] != first {
			t.Errorf("%.10q: %d parts, the first of %d bytes; want 2 and %d", markdown, len(got), len(got[0]), len(first))
		}
	}
}

func TestEveryLimitCuts(t *testing.T) {
	for limit, markdown := range map[string]string{
		"entities": strings.Repeat("**a** ", 150),
		"plain":    strings.Repeat("[a](https://x.example/"+strings.Repeat("p", 500)+") ", 10),
		"bytes":    strings.Repeat("[a](https://x.example/"+strings.Repeat("'", 1900)+") ", 4),
	} {
		if got := render(t, markdown).formatted; len(got) != 2 {
			t.Errorf("%s: %d parts, want 2", limit, len(got))
		}
	}
}

func costlySources() map[string]string {
	fill := func(unit string) string { return strings.Repeat(unit, (maxSource-9000)/len(unit)) }
	return map[string]string{
		"a megabyte":    strings.Repeat("*", 1<<20),
		"brackets":      fill("["),
		"open links":    fill("[a]("),
		"emphasis":      fill("*a **b "),
		"backticks":     fill("a`b``c"),
		"quotes":        fill(">") + "a",
		"lists":         fill("- ") + "a",
		"blank lines":   strings.Repeat("- ", 18) + "a" + fill("\n"),
		"many items":    fill("- *a*\n"),
		"definitions":   fill("[a]: b\n"),
		"padded table":  strings.Repeat("|a", 2000) + "\n" + strings.Repeat("|-", 2000) + "\n" + strings.Repeat("b\n", 2000),
		"escaped pipes": fill("|a|\n|-|\n|`\\|`|\n\n"),
		"references":    "[a]: https://x.example/" + strings.Repeat("p", 2000) + "\n\n" + strings.Repeat("[a]\n\n", 1000),
	}
}

func TestCostlyMarkdownGoesOutAsWritten(t *testing.T) {
	for name, markdown := range costlySources() {
		var got []string
		for _, part := range Telegram().Render(markdown) {
			got = append(got, part.Plain)
		}
		if visible(got...) != visible(markdown) {
			t.Errorf("%s: the text changed", name)
		}
	}
}

const answer = "## Plan\n\nFirst **read** the [guide](https://x.example/guide), then run `make`.\n\n" +
	"- one *item*\n- another\n\n```json\n{\"a\": [1, 2, 3]}\n```\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n"

func TestLongAnswersAreStillFormatted(t *testing.T) {
	for _, markdown := range []string{
		strings.Repeat(answer, 1000),
		"```\n" + strings.Repeat("[*a, `b`], ", 20_000),
		strings.Repeat("|a", 10) + "\n" + strings.Repeat("|-", 10) + "\n" + strings.Repeat(strings.Repeat("|**cell**", 10)+"\n", 1000),
	} {
		if _, ok := Telegram().format(markdown); !ok {
			t.Errorf("%.20q fell back to plain text", markdown)
		}
	}
}

func TestNoWordIsLost(t *testing.T) {
	shapes := []string{
		"%s ", "%s\n", "\n\n%s", "**%s** ", "*%s ", "_%s_", "~~%s~~", "`%s`", "<%s>", "& %s", "[%s](https://x.example/a)", "[a](tg://%s)",
		"\n# %s\n", "\n- %s", "\n  1. %s", "\n> %s", "\n```\n%s", "\n    %s\n", "\n|a|b|\n|-|-|\n%s|", "|%s", "😀😀😀%s", "\n[%s]: /u\n",
		"@everyone %s", "<@&1>%s", "<!here>%s", "``` %s ```", " https://x.example/a_%s_ ", "\\*%s\\*", "***%s***", "||%s||",
	}
	word := regexp.MustCompile(`w\d+w`)
	markdowns := rapid.Custom(func(t *rapid.T) string {
		var text strings.Builder
		words := 0
		for _, shape := range rapid.SliceOfN(rapid.SampledFrom(shapes), 1, 20).Draw(t, "shapes") {
			for range rapid.SampledFrom([]int{1, 1, 1, 3, 150}).Draw(t, "repeats") {
				words++
				fmt.Fprintf(&text, shape, fmt.Sprintf("w%dw", words))
			}
		}
		return text.String()
	})
	for seed := range 200 {
		markdown := markdowns.Example(seed)
		for _, p := range markedPlatforms() {
			got := p.render(t, markdown)
			if want := strings.Join(word.FindAllString(markdown, -1), ""); !isSubsequence(want, visible(got.formatted...)) || !isSubsequence(want, visible(got.plain...)) {
				t.Fatalf("seed %d: %s lost words of %.300q", seed, p.name, markdown)
			}
		}
		got, want := render(t, markdown), word.FindAllString(markdown, -1)
		if shown := word.FindAllString(visible(got.formatted...), -1); !slices.Equal(shown, want) {
			t.Fatalf("seed %d: %d of %d words shown for %.300q", seed, len(shown), len(want), markdown)
		}
		if !isSubsequence(strings.Join(want, ""), visible(got.plain...)) {
			t.Fatalf("seed %d: the plain form lost words", seed)
		}
	}
}

// isSubsequence looks only at the letters and digits of want.
func isSubsequence(want, got string) bool {
	for _, r := range want {
		found := true
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			_, got, found = strings.Cut(got, string(r))
		}
		if !found {
			return false
		}
	}
	return true
}

func TestCommonMarkExamples(t *testing.T) {
	dir := os.Getenv("BULKHEAD_TEST_SPECS")
	if dir == "" {
		t.Skip("BULKHEAD_TEST_SPECS is not set")
	}
	data, err := os.ReadFile(filepath.Join(dir, "commonmark-spec.json"))
	if err != nil {
		t.Fatal(err)
	}
	var spec []struct{ Markdown, HTML, Section string }
	if err := json.Unmarshal(data, &spec); err != nil || len(spec) == 0 {
		t.Fatalf("%d examples, %v", len(spec), err)
	}
	anyTag := regexp.MustCompile(`<[^>]*>`)
	for _, example := range spec {
		if _, ok := Telegram().format(example.Markdown); !ok {
			t.Errorf("%q fell back to plain text", example.Markdown)
		}
		want := html.UnescapeString(anyTag.ReplaceAllString(example.HTML, ""))
		if example.Section == "HTML blocks" {
			// With tags kept as text, a fence right after one is a fence, and its language is not shown.
			want = strings.ReplaceAll(want, "``` c", "")
		}
		if got := render(t, example.Markdown).formatted; !isSubsequence(want, visible(got...)) {
			t.Errorf("%q: got %q, want all of %q", example.Markdown, got, want)
		}
		for _, p := range markedPlatforms() {
			if got := p.render(t, example.Markdown); !isSubsequence(want, visible(got.formatted...)) || !isSubsequence(want, visible(got.plain...)) {
				t.Errorf("%s: %q: got %q, want all of %q", p.name, example.Markdown, got, want)
			}
		}
	}
}

func FuzzRender(f *testing.F) {
	for _, example := range examples {
		f.Add(example[0], uint8(0))
	}
	f.Add(answer, uint8(60))
	f.Fuzz(func(t *testing.T, markdown string, repeats uint8) {
		markdown = strings.Repeat(markdown, 1+min(int(repeats), 20_000/(len(markdown)+1)))
		render(t, markdown)
		for _, p := range markedPlatforms() {
			p.render(t, markdown)
		}
	})
}

func BenchmarkRender(b *testing.B) {
	sources := costlySources()
	sources["line"], sources["answer"] = "Sure, the meeting is at ten.", strings.Repeat(answer, 10)
	sources["just affordable"] = strings.Repeat("[", 4400)
	sources["many headings"] = strings.Repeat("# *a*\n", maxSource/6)
	renderer := Telegram()
	for name, markdown := range sources {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				renderer.Render(markdown)
			}
		})
	}
}
