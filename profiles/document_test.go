package profiles

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"
)

const echoHead = "name: acme\nmodel: {provider: echo}\n"

// everyKey sets each kind of key.
const everyKey = `name: acme
description: Answers the shop's customers
extends: base
template: false
soul: |
  Prices look like ${5}.
  ---
  Be brief.
timezone: Europe/Berlin
model:
  provider: openai-compatible
  name: some-model
  base_url: http://127.0.0.1:9000/v1
  api_key_secret: MODEL_KEY
  context_window: 64000
  max_output_tokens: 4000
  timeout: 90s
  price: {input: 2.5, output: 10, cached_input: 0.125}
fallbacks: [{provider: anthropic, name: other}]
toolsets: [terminal, memory]
max_steps: 12
approvals: never
sandbox: landlock
network: {allow_private: ["127.0.0.1:9100", 10.0.0.0/8, "[::1]:80", nas.local]}
pass_secrets: [GITHUB_TOKEN]
secret_sources:
  MODEL_KEY: {shared: TEAM_KEY}
  GITHUB_TOKEN: {env: CI_TOKEN, pass: true}
  CRM_TOKEN: {file: /run/secrets/crm}
budget: {daily_tokens: 2000000, monthly_tokens: 9000000000, daily_usd: 1.5, monthly_usd: 30}
mcp_servers:
  crm: {url: "http://127.0.0.1:9200/mcp", bearer_secret: CRM_TOKEN}
  notes: {command: notes, args: [--port, 080, ""], env: {DEBUG: true}, env_secrets: {TOKEN: CRM_TOKEN}}
installs:
  - {name: jq, url: "https://example.com/jq", token_secret: GITHUB_TOKEN}
  - name: rg
    github: owner/repo@v1.0
    asset: rg.tar.gz
    sha256: 0000000000000000000000000000000000000000000000000000000000000017
browser: {provider: cdp, cdp_url: "ws://127.0.0.1:9222", idle_timeout: 1s, api_url: "http://127.0.0.1:1", api_key_secret: BB}
curator: {interval: 1d12h, min_idle: 1h, stale_after: 10d, archive_after: 20d, review: apply}
limits: {parallel_turns: 2, queued: 3, queued_per_session: 4, sessions: 5}
channels:
  telegram:
    token_secret: BOT
    mode: webhook
    webhook_secret: HOOK
    api_url: http://127.0.0.1:8081
    pace: false
    owners: ["1001"]
    members: ["*"]
    guests: [7]
    require_mention: false
    home_chat: -100123:45
  discord: {public_key: abababababababababababababababababababababababababababababababab, owners: []}
  slack: {signing_secret: SIGN, app_token_secret: APP, owners: [U01AB]}
`

// resolveText resolves the first document of a file against the others.
func resolveText(text string) (*Settings, Problems) {
	doc, lookup, problems := parseText(text)
	if problems != nil {
		return nil, problems
	}
	return resolve(doc, lookup)
}

func parseText(text string) (*document, func(string) *document, Problems) {
	parsed, err := parseFile([]byte(text), "")
	if problems, ok := errors.AsType[Problems](err); ok {
		return nil, nil, problems
	}
	docs := map[string]*document{}
	for _, p := range parsed {
		if p.problems != nil {
			return nil, nil, p.problems
		}
		docs[p.name] = p.doc
	}
	return parsed[0].doc, func(name string) *document { return docs[name] }, nil
}

func mustResolve(t *testing.T, text string) *Settings {
	t.Helper()
	settings, problems := resolveText(text)
	if problems != nil {
		t.Fatal(problems)
	}
	return settings
}

func mustParse(t testing.TB, text string) *document {
	t.Helper()
	doc, _, problems := parseText(text)
	if problems != nil {
		t.Fatal(problems)
	}
	return doc
}

func TestEveryKeyReachesTheSettings(t *testing.T) {
	text := everyKey + "---\nname: base\ntemplate: true\n"
	var got any
	encoded, _ := json.Marshal(mustResolve(t, text))
	if err := json.Unmarshal(encoded, &got); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		"soul":                        "Prices look like ${5}.\n---\nBe brief.\n",
		"model.timeout":               "90s",
		"model.price.cached_input":    "0.125",
		"budget.monthly_tokens":       "9e+09",
		"mcp_servers.notes.args":      "[--port 080 ]",
		"mcp_servers.notes.env":       "map[DEBUG:true]",
		"secret_sources.GITHUB_TOKEN": "map[env:CI_TOKEN pass:true]",
		"curator.interval":            "36h",
		"channels.telegram.pace":      "false",
		"channels.telegram.home_chat": "-100123:45",
		"channels.discord.api_url":    "https://discord.com/api/v10",
		"channels.slack.owners":       "[U01AB]",
	} {
		value := got
		for key := range strings.SplitSeq(path, ".") {
			value = member(value, key)
		}
		if fmt.Sprint(value) != want {
			t.Errorf("%s = %q, want %q", path, fmt.Sprint(value), want)
		}
	}
}

func TestEncodeHoldsOnlyWhatWasSet(t *testing.T) {
	doc := mustParse(t, "status: {ready: true}\nsoul: a <b>\nmax_steps: '007'\n"+echoHead)
	want := `{"max_steps":7,"model":{"provider":"echo"},"name":"acme","soul":"a <b>"}`
	if got := string(doc.encode()); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestSavedFormsReadAlike(t *testing.T) {
	want := mustParse(t, everyKey).encode()
	var tabbed bytes.Buffer
	if err := json.Indent(&tabbed, want, "", "\t"); err != nil {
		t.Fatal(err)
	}
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(everyKey)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, text := range map[string]string{
		"BOM and CRLF":      "\ufeff" + strings.ReplaceAll(everyKey, "\n", "\r\n"),
		"UTF-16":            string(wide),
		"markers":           "%YAML 1.2\n# shop\n--- # first\n" + everyKey + "...\n---\n",
		"no final newline":  strings.TrimSpace(everyKey),
		"indented":          "  " + strings.ReplaceAll(everyKey, "\n", "\n  "),
		"JSON":              string(want),
		"tab-indented JSON": "# shop\n" + tabbed.String(),
	} {
		t.Run(name, func(t *testing.T) {
			if got := mustParse(t, text).encode(); !bytes.Equal(got, want) {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		})
	}
}

func TestAnySoulSurvivesJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		soul := rapid.String().Draw(t, "soul")
		text, _ := json.Marshal(map[string]any{"name": "a", "soul": soul, "model": map[string]any{"provider": "echo"}})
		settings, problems := resolveText(string(text))
		if problems != nil || settings.Soul != soul {
			t.Fatalf("got %+v, %v", settings, problems)
		}
	})
}

func TestBrokenDocumentsLeaveTheOthersAlone(t *testing.T) {
	parsed, err := parseFile([]byte(`name: a
---
soul: "never closed
name: b # shop
---
name: c
mdoel: {}
---
{"model": {"name": "inner"}, "name": "d" "soul": ""}
---
name: twin
---
name: twin
---
name: Not Valid
---
name: e
`), "")
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, p := range parsed {
		if (p.doc == nil) == (p.problems == nil) {
			t.Errorf("%q has document %v and problems %v", p.name, p.doc, p.problems)
		}
		summary := fmt.Sprintf("%s@%d", p.name, p.line)
		for _, problem := range p.problems {
			summary += fmt.Sprintf(" %s!%d", problem.Profile, problem.Line)
		}
		got = append(got, summary)
	}
	want := []string{"a@1", "b@3 b!3", "c@6 c!7", "d@9 d!9", "twin@11 twin!11", "twin@13 twin!13", "@15 !15", "e@17"}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestDefaultName(t *testing.T) {
	for _, c := range []struct {
		text, defaultName, want string
		valid                   bool
	}{
		{"soul: x", "acme", "acme", true},
		{"name: own", "acme", "own", true},
		{"name: Own", "acme", "", false},
		{"soul: x", "Not Valid", "", false},
		{"soul: x", "", "", false},
		{"soul: [", "acme", "acme", false},
	} {
		parsed, err := parseFile([]byte(c.text), c.defaultName)
		if err != nil || parsed[0].name != c.want || (parsed[0].doc != nil) != c.valid {
			t.Errorf("%+v: got %+v, %v", c, parsed, err)
		}
	}
}

func TestFaultsOfTheWholeFile(t *testing.T) {
	for text, want := range map[string]string{
		"":                                  "no profile document",
		"# nothing\n---\n":                  "no profile document",
		"name: a\nsoul: caf\xe9\n":          "line 2: is not valid UTF-8",
		strings.Repeat("#", MaxFileBytes+1): "limit of 16 MiB",
		strings.Repeat("--- 1\n", maxDocuments+1): "limit of 50000 documents",
	} {
		_, err := parseFile([]byte(text), "")
		if problems, _ := errors.AsType[Problems](err); !strings.Contains(problems.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestDamagedStoredDocumentsAreRefused(t *testing.T) {
	for _, stored := range []string{``, `null`, `[]`, `{}`, `{"name":"a"`} {
		if _, err := decodeDocument([]byte(stored)); err == nil {
			t.Errorf("%q was decoded", stored)
		}
	}
	for setting, path := range map[string]string{
		`"model":{"provider":"echo","new":1}`: "model.new",
		`"max_steps":"many"`:                  "max_steps",
		`"limits":[]`:                         "limits",
		`"curator":{"interval":5}`:            "curator.interval",
		`"timezone":"Gone/Zone"`:              "timezone",
	} {
		doc, err := decodeDocument([]byte(`{"name":"a","template":true,` + setting + `}`))
		if err != nil {
			t.Fatal(err)
		}
		if _, problems := resolve(doc, nil); len(problems) != 1 || problems[0].Path != path {
			t.Errorf("%s: got %v, want a problem at %s", setting, problems, path)
		}
	}
}

// FuzzParseFile checks that whatever is accepted can be stored, read back and sent again unchanged.
func FuzzParseFile(f *testing.F) {
	f.Add(everyKey)
	f.Add(echoHead + "toolsets: web, file\nfallbacks: '[{provider: echo}]'\n---\nname: b\nextends: acme\n")
	f.Add(`{"name": "a", "soul": "\u00e9\/", "model": {"provider": "echo"}}`)
	f.Fuzz(func(t *testing.T, text string) {
		parsed, _ := parseFile([]byte(text), "")
		for _, p := range parsed {
			if p.doc == nil {
				continue
			}
			stored := p.doc.encode()
			if again := mustParse(t, string(stored)).encode(); !bytes.Equal(again, stored) {
				t.Fatalf("%s came back as %s", stored, again)
			}
			decoded, err := decodeDocument(stored)
			if err != nil || !reflect.DeepEqual(decoded.tree, p.doc.tree) {
				t.Fatalf("%s was decoded as %v, %v", stored, decoded, err)
			}
			if values := explain(decoded, noDocuments); values == nil && decoded.extends() == "" {
				t.Fatalf("%s does not fit the settings", stored)
			}
		}
	})
}

func noDocuments(string) *document { return nil }

func BenchmarkDecodeAndResolve(b *testing.B) {
	stored := mustParse(b, "name: acme\ntimezone: Europe/Berlin\nsoul: "+strings.Repeat("Be brief. ", 100)+
		"\nmodel: {provider: openai, name: m}\nchannels: {telegram: {owners: [1001]}}\n").encode()
	for b.Loop() {
		doc, err := decodeDocument(stored)
		if err != nil {
			b.Fatal(err)
		}
		if _, problems := resolve(doc, nil); problems != nil {
			b.Fatal(problems)
		}
	}
}
