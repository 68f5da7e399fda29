package hermes_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
	"bulkhead/internal/llm"
)

func has(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%.3000s", part, text)
		}
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q should not be in:\n%.3000s", part, text)
		}
	}
}

// run also checks that no secret is printed.
func run(t *testing.T, s *e2e.Server, status int, args ...string) string {
	t.Helper()
	result := s.CLI("", args...)
	if result.Status != status {
		t.Fatalf("%v exited with %d, not %d:\n%s%s", args, result.Status, status, result.Stdout, result.Stderr)
	}
	lacks(t, result.Stdout+result.Stderr, "inline-", "bot-token")
	return result.Stdout
}

func get(s *e2e.Server, path string) string {
	return string(e2e.Decode[json.RawMessage](s.Do("GET", "/api/v1/"+path, nil).Want(200)))
}

func asked(t *testing.T, fake *model.Server, text string) model.Request {
	t.Helper()
	return fake.Await(t, func(r model.Request) bool { return strings.Contains(r.LastUser(), text) })
}

func answer(r model.Request) model.Answer {
	if strings.Contains(r.LastUser(), "Paint the rail") && r.Messages[len(r.Messages)-1].Role != llm.Tool {
		return model.Answer{Calls: []llm.Call{e2e.Call("kanban_complete", e2e.Args{"summary": "Painted."})}}
	}
	return model.Answer{Text: "answered"}
}

func TestAHomeArrivesPausedAndGoesOnWhereItWas(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		fake, platform := model.Start(t, answer), telegram.Start(t)
		rootBot, oldBot := platform.AddBot(rootToken), platform.AddBot(oldToken)
		home, _ := makeHome(t, fake.URL, platform.URL)
		source := fingerprint(t, home)
		s.Start()

		has(t, run(t, s, 1, "import", "hermes", home, "--dry-run"), "profile default: would be created", "board default: would be created")
		lacks(t, get(s, "profiles")+get(s, "boards"), "default")

		report := run(t, s, 1, "import", "hermes", home)
		has(t, report, "profile helper: created", "profile broken: failed: profiles/broken/config.yaml line 2", "config.yaml: display.skin",
			"TELEGRAM_BOT_TOKEN is a duplicate: old has", fmt.Sprint("messages: ", longHistory+7), "import start")
		lacks(t, report, "gone")
		if fingerprint(t, home) != source {
			t.Error("the import changed the home")
		}
		lacks(t, get(s, "profiles"), "inline-", "bot-token")
		lacks(t, get(s, "profiles/helper"), `"terminal"`)
		has(t, get(s, "profiles/default/secrets"), "TELEGRAM_BOT_TOKEN", "MODEL_API_KEY", "WEBHOOK_BUILD_SECRET")
		has(t, get(s, "profiles/default/skills/fog"), `"state":"archived"`)
		has(t, get(s, "boards/default/tasks/t_00000002"), `"status":"ready"`, "Use the red tin.", "Scraped to the metal.", "log.txt", "the board is paused")
		lacks(t, get(s, "profiles/default/curator"), "next_run_at")
		has(t, get(s, "profiles/default/sessions/hermes-long/messages?limit=1000"), `"line 1000"`)

		// It can be tried at once, while nothing starts by itself.
		has(t, run(t, s, 0, "chat", "default", "A first try"), "answered")
		try := asked(t, fake, "A first try")
		has(t, try.System+try.Key, "You keep the lighthouse.", "The lamp takes paraffin.", "inline-root-model-key")
		lacks(t, get(s, "profiles/default/jobs"), `"active"`)
		has(t, get(s, "profiles/default/skills/wick"), `"state":"active"`, `"uses":7`, `"origin":"agent"`, "2020-01-02T03:04:05Z")
		if calls, requests := len(rootBot.Calls("getMe"))+len(rootBot.Calls("getUpdates")), len(fake.Requests()); calls != 0 || requests != 1 {
			t.Errorf("before the start there were %d calls to Telegram and %d to the model", calls, requests)
		}

		has(t, run(t, s, 0, "import", "start"), "profile default: started (telegram, jobs: 1)", "board default: started")
		rootBot.Queue(telegram.Private(owner, "And today?"))
		rootBot.AwaitText("answered")
		turn := asked(t, fake, "And today?")
		has(t, turn.System, "You keep the lighthouse.", "The boat comes on Fridays.", "Takes tea without milk.", "Trims the wick")
		history := fmt.Sprint(turn.Messages)
		has(t, history, "How much oil is left?", "read_file", "nine cans", "Nine cans.", "See the gauge")
		lacks(t, history, "A folded question", "An undone question", "a stray result", "line 1", "inline-")

		rootBot.Queue(telegram.Group(group, owner, "And the rope?"))
		turn = asked(t, fake, "And the rope?")
		has(t, turn.System+fmt.Sprint(turn.Messages), "You row the boat.", "Under the stairs.")
		oldBot.Queue(telegram.Private(paired, "And puffins?"))
		turn = asked(t, fake, "And puffins?")
		has(t, turn.Key+fmt.Sprint(turn.Messages), "inline-old-model-key", "Forty.", "Six.")

		has(t, string(asked(t, fake, "Paint the rail").Body), "Use the red tin.", "Scraped to the metal.")
		e2e.Eventually(t, "the task is done", func() bool { return strings.Contains(get(s, "boards/default/tasks/t_00000002"), "Painted.") })
		e2e.Eventually(t, "the curator runs", func() bool { return strings.Contains(get(s, "profiles/default/skills/wick"), `"state":"archived"`) })
		has(t, get(s, "profiles/default/jobs/aaaaaaaaaaa1"), `"state":"active"`, fmt.Sprint("telegram:", owner))
		has(t, get(s, "profiles/default/jobs/aaaaaaaaaaa1/runs"), `"items":[]`)
		has(t, get(s, "profiles/default/jobs/aaaaaaaaaaa2"), `"state":"paused"`)
		has(t, run(t, s, 0, "import", "start"), "Nothing is waiting")
		lacks(t, s.Log(), "inline-", "bot-token")
	})
}

func TestImportingAgainAddsOnlyWhatIsNew(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		fake, platform := model.Start(t, answer), telegram.Start(t)
		home, state := makeHome(t, fake.URL, platform.URL)
		must(t, os.RemoveAll(filepath.Join(home, "profiles/broken")))
		s.Start().PutProfile("twin", "model: {provider: echo}\nsoul: Made here.")

		has(t, run(t, s, 1, "import", "hermes", home), "profile twin: failed: there is a profile twin already")
		has(t, get(s, "profiles/twin"), "Made here.")
		has(t, get(s, "profiles/twin/secrets"), `"items":[]`)
		again := []string{"import", "hermes", home, "--as", "twin=other", "--json"}
		has(t, run(t, s, 0, again...), `"name": "other"`, `"created"`)

		s.PutProfile("default", e2e.ModelAt(fake)+"soul: Changed here.")
		s.SetSecret("default", "MODEL_API_KEY", "a-rotated-key")
		s.Do("DELETE", "/api/v1/profiles/default/secrets/WEBHOOK_BUILD_SECRET", nil).Want(204)
		run(t, s, 0, "cron", "remove", "default", "aaaaaaaaaaa1")
		s.Do("PUT", "/api/v1/profiles/default/skills/wick", `{"files": {"SKILL.md": "---\ndescription: Better\n---\n"}}`).Want(200)
		s.Ask("default", "hermes-long", "Said here")
		s.AwaitIdle("default")
		stored := func() (all string) {
			for _, part := range []string{"", "/secrets", "/jobs", "/skills", "/sessions"} {
				all += get(s, "profiles/default"+part)
			}
			return all + get(s, "profiles/old/pairings") + get(s, "boards/default/tasks") + get(s, "boards/default/tasks/t_00000002")
		}
		before := stored()
		lacks(t, run(t, s, 0, again...), `"added"`, `"created"`, `"updated"`)
		if after := stored(); after != before {
			t.Errorf("a second import changed\n%s\nto\n%s", before, after)
		}

		// Hermes has gone on meanwhile, which is also what an import that was cut short finds.
		_, err := state.Exec(`INSERT INTO messages (session_id, role, content) VALUES ('now', 'assistant', 'It reads low.'), ('long', 'user', 'Said there')`)
		must(t, err)
		has(t, run(t, s, 0, again...), `"updated"`, "hermes-long was left out: its session has changed here")
		has(t, get(s, "profiles/default/sessions"), `"last_seq":8,`, fmt.Sprint(`"last_seq":`, longHistory+2))
	})
}

func TestAProfileThatWasCutShortIsFinished(t *testing.T) {
	t.Parallel()
	fake, s, home := model.Start(t, answer), e2e.New(t, ""), t.TempDir()
	write(t, home, map[string]string{"config.yaml": "model: {default: test, base_url: " + fake.URL + "}", "memories/MEMORY.md": "Tides turn."})
	has(t, run(t, s, 0, "import", "hermes", home, "--dry-run"), "memories: 1")
	if entries, _ := os.ReadDir(s.Data); len(entries) > 0 {
		t.Errorf("a dry run made %v", entries)
	}
	run(t, s, 0, "import", "hermes", home) // with no server
	source := e2e.Decode[struct{ Profiles []struct{ Source string } }](s.Start().Do("GET", "/api/v1/imports", nil)).Profiles[0].Source

	s.Do("PUT", "/api/v1/imports/profiles/half", map[string]string{"source": source, "document": e2e.ModelAt(fake)}).Want(200)
	s.Do("POST", "/api/v1/imports/profiles/half/start", nil).WantProblem(409, "not_imported")
	has(t, run(t, s, 0, "import", "hermes", home, "--as", "default=half"), "profile half: updated")
	s.Ask("half", "talk", "Hello")
	has(t, asked(t, fake, "Hello").System, "Tides turn.")
}

func TestWhatIsMendedLaterArrivesOnceOrIsListed(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		fake, platform := model.Start(t, answer), telegram.Start(t)
		bot := platform.AddBot(rootToken)
		platform.AddBot(oldToken)
		home, state := makeHome(t, fake.URL, platform.URL)
		data, err := os.ReadFile(filepath.Join(home, "config.yaml"))
		must(t, err)
		config := strings.Replace(string(data), "build: {", "build: {profile: helper, ", 1)
		again := []string{"import", "hermes", home}
		s.Start()

		write(t, home, map[string]string{"config.yaml": config + "x:\n\ty: 1"})
		has(t, run(t, s, 1, again...), "board default: failed: its settings are those of", "conversations on telegram wait")
		write(t, home, map[string]string{"config.yaml": config + "kanban: {failure_limit: 7}"})
		report := run(t, s, 1, again...)
		has(t, report, "keeps its settings: webhooks.build.", "MODEL_API_KEY is blanked out in conversations")
		lacks(t, report, "is now at")
		has(t, get(s, "boards/default"), `"failure_limit":7`)
		lacks(t, get(s, "profiles/helper/sessions"), "hermes-routed")

		_, err = liveDatabase(t, filepath.Join(home, "kanban.db"), "").Exec(`INSERT INTO tasks VALUES ('t_00000003', 'Paint the rail again', 'broken', 'ready', 1780000003)`)
		must(t, err)
		run(t, s, 1, again...)
		run(t, s, 0, "import", "start")
		bot.Queue(telegram.Group(group, owner, "And the rope?"))
		has(t, fmt.Sprint(asked(t, fake, "And the rope?").Messages), "Under the stairs.")

		// A profile that comes after the start joins at the next one, and one that was taken off stays off.
		s.Do("PUT", "/api/v1/boards/default", `{"members": ["default", "helper", "old"]}`).Want(200)
		write(t, home, map[string]string{"profiles/broken/config.yaml": "model: {default: test, base_url: " + fake.URL + "}", "config.yaml": config + "kanban: {failure_limit: 9}"})
		_, err = state.Exec(`DELETE FROM gateway_routing`) // which leaves conversations without their chats
		must(t, err)
		report = run(t, s, 0, again...)
		has(t, report, "keeps its settings: failure_limit 9")
		lacks(t, report, "messages: ", "token_secret")
		lacks(t, get(s, "boards/default"), "broken")
		has(t, run(t, s, 0, "import", "start"), "board default: started")
		has(t, get(s, "boards/default"), `"members":["broken","default","helper","old"]`)
		e2e.Eventually(t, "its task is done", func() bool { return strings.Contains(get(s, "boards/default/tasks/t_00000003"), "Painted.") })

		s.Do("DELETE", "/api/v1/profiles/broken", nil)
		has(t, run(t, s, 0, again...), "profile broken: created")
		run(t, s, 0, "import", "start")
		has(t, get(s, "boards/default"), `"members":["broken","default","helper","old"]`)
	})
}
