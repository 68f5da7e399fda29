package profiles

import (
	"strings"
	"testing"
)

func TestLooseFormsGetTheirEvidentMeaning(t *testing.T) {
	for text, want := range map[string]string{
		"approvals: off":                             `"approvals":"never"`,
		`approvals: "off"`:                           `"approvals":"never"`,
		"approvals: false":                           `"approvals":"never"`,
		"approvals: Ask":                             `"approvals":"ask"`,
		"curator: {review: no}":                      `"review":"none"`,
		"template: yes":                              `"template":true`,
		`template: "OFF"`:                            `"template":false`,
		"description: 1.10":                          `"description":"1.10"`,
		"description: 0x1F":                          `"description":"0x1F"`,
		"description: !!str 12":                      `"description":"12"`,
		"description:":                               `"description":""`,
		"soul: Say ${HOME}":                          `"soul":"Say ${HOME}"`,
		"max_steps: 010":                             `"max_steps":10`,
		`max_steps: "12"`:                            `"max_steps":12`,
		"budget: {daily_tokens: 2_000_000}":          `"daily_tokens":2000000`,
		"budget: {daily_tokens: 2e6}":                `"daily_tokens":2000000`,
		"limits:":                                    `"limits":{}`,
		"channels: ~":                                `"channels":{}`,
		"fallbacks:":                                 `"fallbacks":[]`,
		"toolsets: []":                               `"toolsets":[]`,
		"toolsets: web":                              `"toolsets":["web"]`,
		"toolsets: web, file":                        `"toolsets":["web","file"]`,
		`toolsets: '["web", "file"]'`:                `"toolsets":["web","file"]`,
		`fallbacks: '[{"provider": "echo"}]'`:        `"fallbacks":[{"provider":"echo"}]`,
		"fallbacks: {provider: echo}":                `"fallbacks":[{"provider":"echo"}]`,
		"channels: {telegram: {owners: 1001}}":       `"owners":["1001"]`,
		"channels: {telegram: {home_chat: -100123}}": `"home_chat":"-100123"`,
		"channels: {discord: {owners: [0123, 9999999999999999999]}}":         `"owners":["0123","9999999999999999999"]`,
		"pass_secrets: [myOpenAiProductionKey2, BOT_1234567890123456789012]": `"pass_secrets":["myOpenAiProductionKey2",`,
		"fallbacks:\n- &a {provider: echo, name: a}\n- {name: b, <<: *a}":    `{"name":"b","provider":"echo"}]`,
	} {
		t.Run(text, func(t *testing.T) {
			if got := string(mustParse(t, echoHead+text).encode()); !strings.Contains(got, want) {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
}

func TestProblemsNameTheKeyAndTheFix(t *testing.T) {
	const telegram = "channels:\n  telegram:\n    "
	for text, want := range map[string]string{
		"fallbacks:\n- namme: x":         `line 4: fallbacks[0].namme: unknown setting; did you mean "name"?`,
		"maxSteps: 1":                    `did you mean "max_steps"?`,
		"max-steps: 1":                   `did you mean "max_steps"?`,
		"zzz: 1":                         "zzz: unknown setting; want one of name, description",
		"base_url: x":                    `it belongs under "model"`,
		"telegram: {}":                   `it belongs under "channels"`,
		"limits: {soul: x}":              "limits.soul: unknown setting; it belongs at the top level",
		"limits:\n\u00a0\u00a0queued: 1": "indent with plain spaces",
		"limits.queued: 1":               `indented under "limits"`,
		"limits: {queued:1}":             "space after the colon",
		"fallbacks: [{api_key: x}]":      "`bulkhead secret set` and give its name in \"api_key_secret\"",
		telegram + "bot_token: x":        `give its name in "token_secret"`,
		telegram + "tokn_secret: X":      `did you mean "token_secret"?`,
		"sandbox: landlok":               `sandbox: unknown value; did you mean "landlock"?`,
		"sandbox: off":                   "want one of auto, bubblewrap, landlock, none",
		"toolsets:\n- web\n- memroy":     `line 5: toolsets[1]: unknown toolset; did you mean "memory"?`,
		"fallbacks: [{provider: opnai}]": `unknown provider; did you mean "openai"?`,
		"fallbacks: gpt":                 "fallbacks[0]: want a section",
		"fallbacks: '[{'":                "fallbacks: want a list",
		"toolsets:":                      "toolsets: is empty; write []",
		`toolsets: ""`:                   "toolsets: want a list",
		"toolsets: {web: true}":          "toolsets: want a list",
		"approvals: ~":                   "approvals: has no value",
		"soul: [a]":                      "soul: want a single value",
		"channels: {telegram: ~}":        "channels.telegram: is empty; write {}",
		"soul: a\nsoul: b":               "line 4: soul: is already set on line 3",
		"max_steps: 0":                   "max_steps: want a whole number from 1 to 10000",
		"max_steps: 1.5":                 "whole number",
		"max_steps: 1.000":               "whole number",
		"budget: {daily_usd: .nan}":      "budget.daily_usd: want a number",
		"template: maybe":                "template: want true or false",
		"curator: {interval: 7}":         "curator.interval: want a duration with its unit",
		"curator: {interval: 500ms}":     "1s or more",
		"timezone: Berlin":               "timezone: unknown time zone",
		"timezone: Local":                "timezone: unknown time zone",
		"extends: “base”":                "typographic quote",
		"extends: ba\u200bse":            "invisible character",
		"limits:\n\tqueued: 1":           "line 4: YAML cannot be indented with tabs",
		telegram + "api_url: ${URL}":     "api_url: ${...} is not expanded; to use a variable's value as a secret, grant it under secret_sources",
		"limits: {queued: ${N}}":         "secret_sources",
		telegram + "api_url: ftp://h":    "want a URL that starts with http:// or https://",
		telegram + "api_url: http://u@h": "may not hold a user name",
		telegram + "api_url: http://h:0": "want a port",
		telegram + "mode: webhook":       "line 4: channels.telegram.webhook_secret: is required",
		telegram + `owners: ["@ann"]`:    "an @name is not accepted",
		telegram + "owners: [@ann]":      "ids, not @names",
		telegram + "owners: [-100123]":   "a negative id is a group's",
		telegram + "owners: 1,001":       "owners: want a list",
		telegram + "members: [*]":        `("*")`,
		telegram + "home_chat: general":  "want a chat's numeric id",

		"network: {allow_private: ['http://h']}":               "want HOST, HOST:PORT",
		"secret_sources: {A: {}}":                              "secret_sources.A: want exactly one of",
		"secret_sources: {A: {env: B, shared: C}}":             "secret_sources.A: want exactly one of",
		"secret_sources: {A: {file: key.txt}}":                 "want an absolute path",
		"secret_sources: {A: {env: BULKHEAD_MASTER_KEY_FILE}}": "server's own credentials",
		"secret_sources: {A: {env: BULKHEAD_ADMIN_TOKEN}}":     "server's own credentials",
		"secret_sources: {A: {env: ' PGPASSWORD'}}":            "server's own credentials",
		"secret_sources: {a-b: {env: B}}":                      "secret_sources.a-b: want the name of a secret",
		"mcp_servers: {a: {command: x, args: -y pkg}}":         "mcp_servers.a.args: want a list",
		"mcp_servers: {a: {}}":                                 "mcp_servers.a: want exactly one of url and command",
		"installs: [{name: a}]":                                "installs[0]: want exactly one of url and github",
		"installs: [{name: a, github: o/r@v1}]":                "installs[0].asset: is required",
		"fallbacks: [{provider: openai}]":                      "line 3: fallbacks[0].name: is required",
		"fallbacks: [{provider: openai-compatible, name: m}]":  "fallbacks[0].base_url: is required",
		"browser: {provider: cdp}":                             "browser.cdp_url: is required",
		"budget: {daily_usd: 1}":                               "needs model.price",
		"curator: {stale_after: 100d}":                         "longer than archive_after",
	} {
		t.Run(text, func(t *testing.T) {
			_, problems := resolveText(echoHead + text)
			if len(problems) != 1 || !strings.Contains(problems.Error(), want) || problems[0].Profile != "acme" {
				t.Errorf("got %#v, want one problem of acme with %q", problems, want)
			}
		})
	}
}

func TestAllProblemsAreReported(t *testing.T) {
	_, problems := resolveText("sool: x\nmax_steps: many\nsandbox: x\n")
	var paths []string
	for _, problem := range problems {
		paths = append(paths, problem.Path)
	}
	if got := strings.Join(paths, " "); got != "sool name max_steps sandbox" {
		t.Errorf("got %s", got)
	}

	_, problems = resolveText(echoHead + "toolsets: [" + strings.Repeat("x,", 130) + "]")
	if len(problems) != maxProblems+1 || problems[maxProblems].Message != "and 30 more problems" {
		t.Errorf("got %d problems, ending in %v", len(problems), problems[len(problems)-1])
	}
}

func TestPastedKeysAreRefusedUnseen(t *testing.T) {
	const core = "Zq8Xw3Lm5Rt7Yp2Kd9Vb"
	for _, key := range []string{"sk-" + core, "gsk_" + core, "AIza" + core, "123456:" + core, core + core} {
		for _, text := range []string{
			"fallbacks: [{provider: echo, api_key_secret: KEY}]",
			"fallbacks: [{api_key: KEY}]",
			"fallbacks: [{provider: KEY}]",
			"fallbacks: [{base_url: 'https://u:KEY@h'}]",
			"channels:\n  telegram:\n    token_secret: KEY",
			"pass_secrets: KEY",
			"secret_sources: {A: KEY}",
			"secret_sources: {A: {env: KEY}}",
			"secret_sources: {KEY: {env: A}}",
			"KEY: x",
			"KEY",
			"timezone: KEY",
			"soul: *KEY",
			"soul: !KEY x",
			"soul: |KEY",
			`soul: "KEY`,
		} {
			text = strings.ReplaceAll(text, "KEY", key)
			if _, problems := resolveText(echoHead + text); problems == nil || strings.Contains(problems.Error(), core[:6]) {
				t.Errorf("%q: got %v", text, problems)
			}
		}
	}
}

func TestSchemaDefaultsAreValid(t *testing.T) {
	var check func(s *setting)
	check = func(s *setting) {
		for _, field := range s.fields {
			if _, has := s.typ.FieldByIndex(field.index).Tag.Lookup("default"); has && field.fallback == nil {
				t.Errorf("the default of %s.%s breaks its own rule", s.typ, field.name)
			}
			check(field)
		}
		if s.item != nil {
			check(s.item)
		}
	}
	check(schema())
}
