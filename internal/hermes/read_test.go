package hermes

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"bulkhead/internal/hermes/adopt"
	"bulkhead/internal/skills"
	"bulkhead/internal/textfile"
	"bulkhead/kanban"
	"bulkhead/profiles"
)

type files = map[string]string

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func homeOf(t *testing.T, all files) string {
	dir := t.TempDir()
	for name, text := range all {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

// read returns all that an import would show or store in the open, and then the secrets.
func read(t *testing.T, dir string) (open string, secrets map[string]string) {
	home, err := Open(dir, nil)
	must(t, err)
	defer home.Close()
	for _, p := range home.Profiles {
		if p.Failure != nil {
			open += fmt.Sprintln("failed:", p.Failure)
			continue
		}
		if problems := profiles.CheckDocument([]byte(p.Document)); len(problems) > 0 {
			t.Errorf("the document is refused: %v", problems)
		}
		must(t, p.Skills(func(skill skills.ImportedSkill, _ int) error { open += fmt.Sprintln("skill:", skill.Name); return nil }))
		must(t, p.Conversations(t.Context(), func(adopt.ImportedConversation, int) error { return nil }))
		jobs, err := json.Marshal(p.Jobs())
		must(t, err)
		open, secrets = open+fmt.Sprintln(p.Document, string(jobs), p.Memories, p.Pairings, p.Notes(), p.NotCarried()), p.Secrets
	}
	for _, b := range home.Boards {
		must(t, b.Tasks(t.Context(), func(kanban.ImportedTask, int) error { return nil }))
		open += fmt.Sprintln(b.Notes())
	}
	return open, secrets
}

const (
	someModel = "model: {default: m, provider: anthropic}\n"
	someBot   = "TELEGRAM_BOT_TOKEN=1:hush-bot-token\n"
)

func TestSettingsKeepTheirMeaningOrAreListed(t *testing.T) {
	for name, c := range map[string]struct {
		config, env, jobs string
		want, not, secret string // parts, with | between
	}{
		"allow-all makes members": {config: someModel, env: someBot + "GATEWAY_ALLOW_ALL_USERS=yes", want: `"members":["*"]|open to everyone`, not: `"owners"`},
		"a star makes members":    {config: someModel, env: someBot + "TELEGRAM_ALLOWED_USERS=*, 12,@name", want: `"members":["*"]|"owners":["12"]|entry 3`},
		"only admins own": {
			config: someModel + "telegram: {allow_from: [12345678901234567890, 13], allow_admin_from: 13}", env: someBot, want: `"members":["12345678901234567890"]|"owners":["13"]`,
		},
		"a bot that is off":   {config: someModel + "platforms: {telegram: {enabled: no}}", env: someBot, not: "channels", secret: "hush-bot-token"},
		"an inline bot token": {config: someModel + "gateway: {platforms: {discord: {token: hush-inline-token}}}", want: `"discord":`, secret: "hush-inline-token"},
		"a container":         {config: someModel + "terminal: {backend: docker}\napprovals: {mode: off}", want: `"sandbox":"auto"|approvals stay on`, not: "never"},
		"a remote shell":      {config: someModel + "terminal: {backend: local}", env: "TERMINAL_ENV=modal", not: `"terminal"`},
		"approvals off":       {config: someModel + "approvals: {mode: off}", want: `"approvals":"never"`},
		"no tools":            {config: someModel + "toolsets: []\nmemory: {memory_enabled: no}", want: `"toolsets":[]`},
		"a sign-in provider":  {config: "model: {default: m, provider: nous}", env: "OPENROUTER_API_KEY=hush-router-key", want: "CHOOSE_A_MODEL|cannot sign in", not: "OPENROUTER_API_KEY"},
		"the stock file": {
			config: "model: {default: m, provider: auto, base_url: 'https://openrouter.ai/api/v1'}", env: "GOOGLE_API_KEY=hush-google-key",
			want: `{"api_key_secret":"GOOGLE_API_KEY","name":"m","provider":"gemini"}`,
		},
		"a key command":  {config: "model: {default: m, provider: 'custom:a'}\nproviders: {a: {url: 'http://127.0.0.1:1', key_cmd: echo hush, transport: anthropic}}", want: `key_cmd is not run|:1/v1"|A_API_KEY`},
		"a key in a URL": {config: "model: {default: m, base_url: 'http://me:hush@127.0.0.1:1'}", want: "seems to hold a secret"},
		"MCP keys": {
			config: someModel + "mcp_servers:\n a: {command: x, env: {PORT: 80, K: hush-env-value}}\n b: {url: 'http://127.0.0.1:1', headers: {Authorization: Bearer hush-header, X-Key: hush-other}}\n" +
				" c: {command: x, args: [--api-key, hush]}\n d: {url: 'http://127.0.0.1:1/${T}'}\n e: {command: x, args: ['${UNSET}']}", env: "T=hush-in-a-path",
			want: `"env":{"PORT":"80"}|"K":"MCP_A_K"|"bearer_secret":"MCP_B_TOKEN"|b.headers.X-Key|mcp_servers.c: its URL|mcp_servers.d: its URL|mcp_servers.e: it has a ${`, secret: "hush-env-value|hush-header",
		},
		"a job has the toolsets of cron": {
			config: someModel + "platform_toolsets: {cron: [web]}", not: "platform_toolsets",
			jobs: `[{"prompt": "p", "schedule": "every 5m"}, {"prompt": "q", "schedule": "every 5m", "enabled_toolsets": ["file", "vision"]}]`,
			want: `"toolsets":["web"]|"toolsets":["file"]|without the toolsets vision`,
		},
		"cron has no toolsets": {config: someModel + "platform_toolsets: {cron: []}", jobs: `[{"prompt": "p", "schedule": "every 5m"}]`, want: `"toolsets":[]`},
		"disabled MCP servers": {
			config: someModel + "agent: {disabled_toolsets: [mcp-a, b]}\nmcp_servers: {a: {command: barred}, b: {command: barred}, c: {command: x}}",
			want:   `a: agent.disabled_toolsets|b: agent.disabled_toolsets|"c":{"command":"x"}`, not: "barred",
		},
		"MCP servers that a platform lacks": {
			config: someModel + "platform_toolsets: {cli: [web, mcp-a]}\nmcp_servers: {a: {command: x}, b: {command: barred}}", want: `"a":{|b: platform_toolsets.cli`, not: "barred",
		},
		"MCP keys in odd places": {
			config: someModel + `mcp_servers:
 a: {command: x, args: [--config, '{"apiKey":"hush"}']}
 b: {url: 'http://127.0.0.1:1/s/hushZjE5YTctYWJjZA/mcp'}
 c: {command: x, args: [--header, 'X-Api-Key: hush']}
 d: {command: x, args: [-p, hush]}
 e: {command: x, args: ['http://127.0.0.1:1/mcp?k=hush-4711-0815']}
 f: {command: x, args: ['${WORD}']}
 g: {command: x, env: {DB_PWD: "4821", DOOR: "48213377", TIMEOUT_MS: 600000}}
 h: {command: npx, args: [-y, '@modelcontextprotocol/server-filesystem', /srv/files, --max-tokens, 100, -p, 8080, 'http://127.0.0.1:1/v1/mcp']}`, env: "WORD=hush",
			want: `.a: its URL|.b: its URL|.c: its URL|.d: its URL|.e: its URL|.f: its URL|"TIMEOUT_MS":"600000"|server-filesystem`, not: "4821", secret: "MCP_G_DB_PWD:4821|MCP_G_DOOR:48213377",
		},
		"a bad route is not widened": {config: someModel + "profile_routes: [{platform: telegram, chat_id: abc, profile: x}]", env: someBot, want: "routes[0]", not: `"routes"`},
		"odd values":                 {config: someModel + "timezone: Mars/Olympus\nagent: {max_turns: many, novel: {key: hush}}", want: "timezone: unknown|agent.max_turns|agent.novel.key"},
		"a tab":                      {config: "model:\n\tapi_key: hush\n", want: "failed: config.yaml line 2"},
		"a bad line of .env":         {config: someModel, env: "A_KEY=hush-first\nB_KEY=\"hush\nC_KEY=${A_KEY}-${PATH}", want: ".env line 2: the quote|.env line 3: a ${", secret: "C_KEY:hush-first-]"},
		"jobs by id": {
			config: someModel, jobs: "{\"jobs\": {\"abcdef123456\": {\"prompt\": \"a\n\tb\", \"deliver\": \"email,slack:C1\", \"schedule\": {\"kind\": \"cron\", \"expr\": \"0 9 * * MON 0\"}}}}",
			want: `"id":"abcdef123456","schedule":"0 9 * * MON","prompt":"a\n\tb","deliver":"slack:C1"|deliver to email`,
		},
		"a job with a script": {config: someModel, jobs: `[{"prompt": "p", "script": "x.sh", "schedule": "every 5m"}, {"prompt": "q"}]`, want: `"state":"paused"|left out: cron/jobs.json: job 2`},
		"damaged jobs":        {config: someModel, jobs: "[\n{\"prompt\": \"a\nb\",\n hush}]", want: "cron/jobs.json line 4: this is not valid JSON|anthropic"},
	} {
		t.Run(name, func(t *testing.T) {
			open, secrets := read(t, homeOf(t, files{"config.yaml": c.config, ".env": c.env, "cron/jobs.json": c.jobs}))
			for parts, text := range map[string]string{c.want: open, c.secret: fmt.Sprint(secrets)} {
				for part := range strings.SplitSeq(parts, "|") {
					if !strings.Contains(text, part) {
						t.Errorf("want %s in %s", part, text)
					}
				}
			}
			if strings.Contains(open, "hush") || c.not != "" && strings.Contains(open, c.not) {
				t.Errorf("a secret or %s is in %s", c.not, open)
			}
		})
	}
}

func TestOnlyCredentialsAreBlankedOutAndEachIsNamed(t *testing.T) {
	const ordinary = "Mail mira@example.com of Kettenwerk at imap.example.com, 12 Harbour Road."
	open, secrets := read(t, homeOf(t, files{
		"config.yaml": someModel + "mcp_servers: {a: {command: x, env: {FROM: '${EMAIL_ADDRESS}'}}}", "SOUL.md": ordinary + " Use hush-first.",
		".env":               "EMAIL_ADDRESS=mira@example.com\nSHOP_NAME=Kettenwerk\nSUPPLIER=Kettenwerk\nIMAP=imap.example.com\nSHOP_ADDRESS=12 Harbour Road\nA_KEY=hush-first\nDB_PWD=lighthouse\nODD=x9f8e7d6c5b4a",
		"memories/MEMORY.md": "It is lighthouse.", jobsFile: `[{"prompt": "Send x9f8e7d6c5b4a", "schedule": "every 5m"}]`,
	}))
	for _, want := range []string{ordinary, ".env: SHOP_NAME", "A_KEY is blanked out in the soul", "DB_PWD is blanked out in memories", "ODD is blanked out in jobs"} {
		if !strings.Contains(open, want) || strings.Contains(open, "hush") {
			t.Errorf("want %q, and no key, in %s", want, open)
		}
	}
	if len(secrets) != 3 {
		t.Errorf("want three secrets, got %v", secrets)
	}
}

func TestARoutedProfileHasOnlyTheToolsOfThatPlatform(t *testing.T) {
	for root, hasTerminal := range map[string]bool{"": true, "profile_routes: [{platform: telegram, chat_id: 1, profile: a}]": false, "broken:\n\tx: 1": false} {
		open, _ := read(t, homeOf(t, files{
			"config.yaml": someModel + "toolsets: []\n" + root, ".env": someBot, "profiles/a/config.yaml": someModel + "platform_toolsets: {cli: [terminal, web], telegram: [web]}",
		}))
		if strings.Contains(open, `"terminal"`) != hasTerminal || !strings.Contains(open, `"web"`) {
			t.Errorf("with %q, want the terminal to be %v in %s", root, hasTerminal, open)
		}
	}
}

func sample() files {
	return files{
		"config.yaml": someModel + "telegram:\n  require_mention: off # everywhere\n  allow_from: [12]\n", ".env": "# keys\nexport " + someBot + "A_KEY='two\nlines' # note\n",
		"SOUL.md": "Söul\nhere\n", "memories/MEMORY.md": "a\nb\n§\nc", "skills/tea/SKILL.md": "---\nname: tea\ndescription: Brews\n---\n",
		"cron/jobs.json": "[\n\t{\"prompt\": \"p\", \"skill\": \"tea\", \"schedule\": {\"kind\": \"interval\", \"minutes\": 5}}\n]\n",
	}
}

func TestFilesReadTheSameHoweverTheyAreSaved(t *testing.T) {
	want := fmt.Sprint(read(t, homeOf(t, sample())))
	if !strings.Contains(want, `"skills":["tea"]`) || !strings.Contains(want, "A_KEY:two\nlines") {
		t.Fatalf("the clean files give %s", want)
	}
	for name, save := range map[string]func(string) string{
		"BOM":  func(text string) string { return "\ufeff" + text },
		"CRLF": func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
		"UTF-16": func(text string) string {
			text, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
			return text
		},
	} {
		saved := sample()
		for file, text := range saved {
			saved[file] = save(text)
		}
		if got := fmt.Sprint(read(t, homeOf(t, saved))); got != want {
			t.Errorf("with %s: got %s, want %s", name, got, want)
		}
	}
}

func TestLinksOutOfTheHomeAndOddFilesAreNotRead(t *testing.T) {
	outside := homeOf(t, files{"text": "hush", "tea/SKILL.md": "---\nname: hush\ndescription: d\n---\n", "config.yaml": someModel})
	dir := homeOf(t, files{"config.yaml": someModel, "memories/real": "Inside.", "state.db": "not a database", "kanban.db": "nor this", "profiles/a/config.yaml": someModel, "cron/x": ""})
	for link, target := range map[string]string{
		"memories/MEMORY.md": outside + "/text", "memories/USER.md": "real", "skills": outside, "profiles/b": outside, "profiles/a/SOUL.md": "../../../" + filepath.Base(outside) + "/text",
	} {
		must(t, os.Symlink(target, filepath.Join(dir, link)))
	}
	must(t, syscall.Mkfifo(filepath.Join(dir, jobsFile), 0o600))
	open, _ := read(t, dir)
	for _, want := range []string{"Inside.", "MEMORY.md: it is behind a link", "skills: it is behind", "profiles/b: it is behind", "SOUL.md: it is behind", "not a plain file", "state.db: cannot read", "kanban.db: cannot read"} {
		if !strings.Contains(open, want) || strings.Contains(open, "hush") {
			t.Errorf("want %q, and nothing from outside, in %s", want, open)
		}
	}
}

func TestEnvIsReadAsPythonDotenvReadsIt(t *testing.T) {
	specs := os.Getenv("BULKHEAD_TEST_SPECS")
	if specs == "" {
		t.Skip("BULKHEAD_TEST_SPECS is not set")
	}
	data, err := os.ReadFile(filepath.Join(specs, "dotenv", "dialects.json"))
	must(t, err)
	var cases []struct {
		Input  string
		Python map[string]*string
	}
	must(t, json.Unmarshal(data, &cases))
	for _, c := range cases {
		text, err := textfile.Decode([]byte(c.Input))
		must(t, err)
		variables, _, err := parseEnv(text)
		must(t, err)
		got, want := map[string]string{}, map[string]string{}
		for name, v := range variables {
			got[name] = v.value
		}
		for name, value := range c.Python {
			if value != nil {
				want[name] = *value
			}
		}
		if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
			t.Errorf("%q gives %q, want %q", c.Input, got, want)
		}
	}
}

func FuzzEnv(f *testing.F) {
	f.Add(sample()[".env"] + "B=\"${A_KEY:-x}\\n\"\n")
	f.Fuzz(func(t *testing.T, text string) {
		variables, _, _ := parseEnv(text)
		for name, v := range variables {
			if !strings.Contains(text, name) || v.line < 1 || v.line > 1+strings.Count(text, "\n") {
				t.Errorf("%q is not on line %d", name, v.line)
			}
		}
	})
}

func FuzzJSON(f *testing.F) {
	f.Add(sample()[jobsFile])
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := parseJSON(text); err != nil && (json.Valid([]byte(text)) || !strings.HasPrefix(err.Error(), "line ")) {
			t.Error(err)
		}
	})
}

func FuzzProfile(f *testing.F) {
	f.Add(sample()["config.yaml"]+"mcp_servers: {a: {command: x, args: [''], env: {A: b}}}\nprofile_routes: [{platform: telegram, profile: a}]\n"+
		"webhook: {routes: {a: {secret: s, deliver: telegram}}}\nfallback_model: {provider: xai, model: m}", sample()[".env"], sample()[jobsFile])
	f.Fuzz(func(t *testing.T, config, env, jobs string) {
		read(t, homeOf(t, files{"config.yaml": config, ".env": env, jobsFile: jobs}))
	})
}
