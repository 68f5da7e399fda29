package markup

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// platform is one whose format is made of marks in the text.
type platform struct {
	name            string
	renderer        *Renderer
	read, readPlain func(raw string) (string, error)
}

func markedPlatforms() []platform {
	return []platform{{"discord", Discord(), readDiscord, readDiscord}, {"slack", Slack(), readSlack, readSlackPlain}}
}

var (
	unseen     = strings.NewReplacer("\u200B", "", "\u00AD", "")
	formatting = regexp.MustCompile(`⟦\w+:|⟧`)
)

// render checks all that must hold for any input.
func (p platform) render(t failer, markdown string) (r rendered) {
	t.Helper()
	parts := p.renderer.Render(markdown)
	if (len(parts) == 0) != (strings.TrimSpace(markdown) == "") {
		t.Fatalf("%s: %d parts for %.200q", p.name, len(parts), markdown)
	}
	for _, part := range parts {
		formatted, err := p.read(part.Formatted)
		if err != nil || strings.Contains(formatted, "⟦unmeant:") {
			t.Fatalf("%s: %v: %q shows as %q", p.name, err, part.Formatted, formatted)
		}
		plain, err := p.readPlain(part.Plain)
		if err != nil {
			t.Fatalf("%s, plain: %v in %.300q", p.name, err, part.Plain)
		}
		r.formatted, r.plain = append(r.formatted, unseen.Replace(formatted)), append(r.plain, unseen.Replace(plain))
	}
	return r
}

func TestDiscordAndSlackShowTheSameFormatting(t *testing.T) {
	for markdown, want := range map[string]string{
		"**b** *i* ~~s~~ `c`":                 "⟦b:b⟧ ⟦i:i⟧ ⟦s:s⟧ ⟦code:c⟧",
		"***both*** un**believ**able":         "⟦b:⟦i:both⟧⟧ un⟦b:believ⟧able",
		"**a `c` b**`d`":                      "⟦b:a⟧ ⟦code:c⟧ ⟦b:b⟧⟦code:d⟧",
		"**a\nb**":                            "⟦b:a⟧\n⟦b:b⟧",
		"# Title\ntext":                       "⟦b:Title⟧\n\ntext",
		"- a\n  - b\n\n3. c\n7. d":            "• a\n   • b\n\n3. c\n7. d",
		"> a\n>\n> *b*\n\nc":                  "⟦quote:⟧a\n⟦quote:⟧\n⟦quote:⟧⟦i:b⟧\n\nc",
		"````md\n```go\na < *b*\n```\n````":   "⟦pre:```go\na < *b*\n```⟧",
		"| a | b |\n|-|-|\n| 1 | 2 |":         "⟦pre:a | b\n--+--\n1 | 2⟧",
		"[a **b**](https://x.example/?a&b|c)": "⟦a:a b→https://x.example/?a&b%7Cc⟧",
		"![cat](https://x.example/c.png)":     "⟦a:cat→https://x.example/c.png⟧",
		"(see https://x.example/@a/_b_c).":    "(see ⟦a:https://x.example/@a/_b_c⟧).",
		"[x](slack://open) http://localhost":  "x (⟦code:slack://open⟧) ⟦code:http://localhost⟧",
		"@everyone @*here* <@&1> <!channel>":  "@everyone @⟦i:here⟧ <@&1> <!channel>",
		"`@here`\n```\n<@&1> @everyone":       "⟦code:@here⟧\n\n⟦pre:<@&1> @everyone⟧",
		"<https://x.example/@everyone>":       "⟦a:https://x.example/%40everyone⟧",
		"Ask @oncall at 10:30:00 :smile:":     "Ask @oncall at 10:30:00 :smile:",
	} {
		for _, p := range markedPlatforms() {
			if got := p.render(t, markdown).formatted; len(got) != 1 || got[0] != want {
				t.Errorf("%s: %q:\n got %q\nwant %q", p.name, markdown, got, want)
			}
		}
	}
}

func TestNamesAndSumsCanBeCopiedFromSlack(t *testing.T) {
	const text = "snake_case_name, 2*3*4, a * b and me@x.example"
	if got := Slack().Render(text)[0].Formatted; got != text {
		t.Errorf("got %q", got)
	}
}

func TestLiteralTextStaysLiteral(t *testing.T) {
	pieces := []string{"*", "**", "_", "~", "~~", "`", "```", "||", `\`, "# ", "-# ", "- ", "1. ", "> ", ">>> ", "[a](b)", "<#1>", "<t:1>", "&lt;", ":smile:", "@here", "a", "é", " a ", "\na", "a\n> a"}
	punctuation := regexp.MustCompile(`[[:punct:]]`)
	texts := rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 12)
	for seed := range 500 {
		text := strings.Join(strings.FieldsFunc(strings.Join(texts.Example(seed), ""), func(r rune) bool { return r == ' ' }), " ")
		text = strings.TrimSpace(strings.ReplaceAll(text, " \n", "\n"))
		for _, p := range markedPlatforms() {
			if got := p.render(t, punctuation.ReplaceAllString(text, `\$0`)); got.formatted[0] != text || got.plain[0] != text {
				t.Fatalf("%s: %q shows as %q", p.name, text, got)
			}
		}
	}
}

func TestCodeBlocksAreReopenedInEachPart(t *testing.T) {
	code := strings.Repeat("\tif a < b && c { print(\"```\") } // 😀\n", 400)
	for _, p := range markedPlatforms() {
		var lines []string
		for _, part := range p.render(t, "````go\n"+code+"````").formatted {
			inner, opened := strings.CutPrefix(part, "⟦pre:")
			inner, closed := strings.CutSuffix(inner, "⟧")
			if !opened || !closed {
				t.Fatalf("%s: not one block: %.100q", p.name, part)
			}
			lines = append(lines, inner+"\n")
		}
		if len(lines) < 5 || strings.Join(lines, "") != code {
			t.Errorf("%s: the code changed, in %d parts", p.name, len(lines))
		}
	}
	for _, part := range Discord().Render("````go\n" + code) {
		if !strings.HasPrefix(part.Formatted, "```go\n") {
			t.Fatalf("the language is lost: %.20q", part.Formatted)
		}
	}
}

func TestEscapesCountTowardsTheLimit(t *testing.T) {
	for _, text := range []string{
		strings.Repeat("😀", 5000), strings.Repeat("<&", 2048) + "*", strings.Repeat("a|", 3000), strings.Repeat("@here", 1000),
		"https://x.example/" + strings.Repeat("a&", 700), "https://x.example/" + strings.Repeat("a_", 3000) + "a",
	} {
		for _, p := range markedPlatforms() {
			if got := formatting.ReplaceAllString(visible(p.render(t, text).formatted...), ""); got != text {
				t.Errorf("%s: %.20q changed, from %d to %d bytes", p.name, text, len(text), len(got))
			}
		}
	}
}

func TestHalfWrittenMarkdownKeepsWhatIsFinished(t *testing.T) {
	for size := strings.Index(answer, " the"); size <= len(answer); size++ {
		render(t, answer[:size])
		for _, p := range markedPlatforms() {
			got := p.render(t, answer[:size]).formatted
			if len(got) != 1 || !strings.HasPrefix(got[0], "⟦b:Plan⟧\n\nFirst ⟦b:read⟧") || strings.Contains(got[0], "```") ||
				strings.Contains(got[0], `{"a"`) && !strings.Contains(got[0], `⟦pre:{"a"`) {
				t.Fatalf("%s: %q shows as %q", p.name, answer[:size], got)
			}
		}
	}
}

func TestAnyMixOfMarksIsAccepted(t *testing.T) {
	pieces := []string{
		"*", "**", "_", "~~", "`", "``", "\n```\n", "\n", "\n\n", "\n> ", "\n- ", "\n1. ", "\n# ", " ", "a", "😀", "\\", "|", "<", ">", "&", "[", "]",
		"](https://x.example/a_b)", "https://x.example/", "@", "everyone", "here", "<@", "&1>", "<!", "&#64;", strings.Repeat("word ", 300),
	}
	texts := rapid.SliceOfN(rapid.SampledFrom(pieces), 5, 40)
	for seed := range 300 {
		for _, p := range markedPlatforms() {
			p.render(t, strings.Join(texts.Example(seed), ""))
		}
	}
}
