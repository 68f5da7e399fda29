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

// run also checks that no secret is printed.
func run(t *testing.T, s *e2e.Server, status int, args ...string) string {
	t.Helper()
	result := s.CLI("", args...)
	if result.Status != status {
		t.Fatalf("%v exited with %d, not %d:\n%s%s", args, result.Status, status, result.Stdout, result.Stderr)
	}
	e2e.Lacks(t, result.Stdout+result.Stderr, "inline-", "bot-token")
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

		e2e.Has(t, run(t, s, 1, "import", "hermes", home, "--dry-run"), "profile default: would be created", "board default: would be created")
		e2e.Lacks(t, get(s, "profiles")+get(s, "boards"), "default")

		report := run(t, s, 1, "import", "hermes", home)
		e2e.Has(t, report, "profile helper: created", "profile broken: failed: profiles/broken/config.yaml line 2", "config.yaml: display.skin",
			"TELEGRAM_BOT_TOKEN is a duplicate: old has", fmt.Sprint("messages: ", longHistory+7), "import start")
		e2e.Lacks(t, report, "gone")
		if fingerprint(t, home) != source {
			t.Error("the import changed the home")
		}
		e2e.Lacks(t, get(s, "profiles"), "inline-", "bot-token")
		e2e.Lacks(t, get(s, "profiles/helper"), `"terminal"`)
		e2e.Has(t, get(s, "profiles/default/secrets"), "TELEGRAM_BOT_TOKEN", "MODEL_API_KEY", "WEBHOOK_BUILD_SECRET")
		e2e.Has(t, get(s, "profiles/default/skills/fog"), `"state":"archived"`)
		e2e.Has(t, get(s, "boards/default/tasks/t_00000002"), `"status":"ready"`, "Use the red tin.", "Scraped to the metal.", "log.txt", "the board is paused")
		e2e.Lacks(t, get(s, "profiles/default/curator"), "next_run_at")
		e2e.Has(t, get(s, "profiles/default/sessions/hermes-long/messages?limit=1000"), `"line 1000"`)

		// It can be tried at once, while nothing starts by itself.
		e2e.Has(t, run(t, s, 0, "chat", "default", "A first try"), "answered")
		try := asked(t, fake, "A first try")
		e2e.Has(t, try.System+try.Key, "You keep the lighthouse.", "The lamp takes paraffin.", "inline-root-model-key")
		e2e.Lacks(t, get(s, "profiles/default/jobs"), `"active"`)
		e2e.Has(t, get(s, "profiles/default/skills/wick"), `"state":"active"`, `"uses":7`, `"origin":"agent"`, "2020-01-02T03:04:05Z")
		if calls, requests := len(rootBot.Calls("getMe"))+len(rootBot.Calls("getUpdates")), len(fake.Requests()); calls != 0 || requests != 1 {
			t.Errorf("before the start there were %d calls to Telegram and %d to the model", calls, requests)
		}

		e2e.Has(t, run(t, s, 0, "import", "start"), "profile default: started (telegram, jobs: 1)", "board default: started")
		rootBot.Queue(telegram.Private(owner, "And today?"))
		rootBot.AwaitText("answered")
		turn := asked(t, fake, "And today?")
		e2e.Has(t, turn.System, "You keep the lighthouse.", "The boat comes on Fridays.", "Takes tea without milk.", "Trims the wick")
		history := fmt.Sprint(turn.Messages)
		e2e.Has(t, history, "How much oil is left?", "read_file", "nine cans", "Nine cans.", "See the gauge")
		e2e.Lacks(t, history, "A folded question", "An undone question", "a stray result", "line 1", "inline-")

		rootBot.Queue(telegram.Group(group, owner, "And the rope?"))
		turn = asked(t, fake, "And the rope?")
		e2e.Has(t, turn.System+fmt.Sprint(turn.Messages), "You row the boat.", "Under the stairs.")
		oldBot.Queue(telegram.Private(paired, "And puffins?"))
		turn = asked(t, fake, "And puffins?")
		e2e.Has(t, turn.Key+fmt.Sprint(turn.Messages), "inline-old-model-key", "Forty.", "Six.")

		e2e.Has(t, string(asked(t, fake, "Paint the rail").Body), "Use the red tin.", "Scraped to the metal.")
		e2e.Eventually(t, "the task is done", func() bool { return strings.Contains(get(s, "boards/default/tasks/t_00000002"), "Painted.") })
		e2e.Eventually(t, "the curator runs", func() bool { return strings.Contains(get(s, "profiles/default/skills/wick"), `"state":"archived"`) })
		e2e.Has(t, get(s, "profiles/default/jobs/aaaaaaaaaaa1"), `"state":"active"`, fmt.Sprint("telegram:", owner))
		e2e.Has(t, get(s, "profiles/default/jobs/aaaaaaaaaaa1/runs"), `"items":[]`)
		e2e.Has(t, get(s, "profiles/default/jobs/aaaaaaaaaaa2"), `"state":"paused"`)
		e2e.Has(t, run(t, s, 0, "import", "start"), "Nothing is waiting")
		e2e.Lacks(t, s.Log(), "inline-", "bot-token")
	})
}

func TestImportingAgainAddsOnlyWhatIsNew(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		fake, platform := model.Start(t, answer), telegram.Start(t)
		home, state := makeHome(t, fake.URL, platform.URL)
		e2e.Must(t, os.RemoveAll(filepath.Join(home, "profiles/broken")))
		s.Start().PutProfile("twin", "model: {provider: echo}\nsoul: Made here.")

		e2e.Has(t, run(t, s, 1, "import", "hermes", home), "profile twin: failed: there is a profile twin already")
		e2e.Has(t, get(s, "profiles/twin"), "Made here.")
		e2e.Has(t, get(s, "profiles/twin/secrets"), `"items":[]`)
		again := []string{"import", "hermes", home, "--as", "twin=other", "--json"}
		e2e.Has(t, run(t, s, 0, again...), `"name": "other"`, `"created"`)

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
		e2e.Lacks(t, run(t, s, 0, again...), `"added"`, `"created"`, `"updated"`)
		if after := stored(); after != before {
			t.Errorf("a second import changed\n%s\nto\n%s", before, after)
		}

		// Hermes has gone on meanwhile, which is also what an import that was cut short finds.
		_, err := state.Exec(`INSERT INTO messages (session_id, role, content) VALUES ('now', 'assistant', 'It reads low.'), ('long', 'user', 'Said there')`)
		e2e.Must(t, err)
		e2e.Has(t, run(t, s, 0, again...), `"updated"`, "hermes-long was left out: its session has changed here")
		e2e.Has(t, get(s, "profiles/default/sessions"), `"last_seq":8,`, fmt.Sprint(`"last_seq":`, longHistory+2))
	})
}

func TestAProfileThatWasCutShortIsFinished(t *testing.T) {
	t.Parallel()
	fake, s, home := model.Start(t, answer), e2e.New(t, ""), t.TempDir()
	write(t, home, map[string]string{"config.yaml": "model: {default: test, base_url: " + fake.URL + "}", "memories/MEMORY.md": "Tides turn."})
	e2e.Has(t, run(t, s, 0, "import", "hermes", home, "--dry-run"), "memories: 1")
	if entries, _ := os.ReadDir(s.Data); len(entries) > 0 {
		t.Errorf("a dry run made %v", entries)
	}
	run(t, s, 0, "import", "hermes", home) // with no server
	source := e2e.Decode[struct{ Profiles []struct{ Source string } }](s.Start().Do("GET", "/api/v1/imports", nil)).Profiles[0].Source

	s.Do("PUT", "/api/v1/imports/profiles/half", map[string]string{"source": source, "document": e2e.ModelAt(fake)}).Want(200)
	s.Do("POST", "/api/v1/imports/profiles/half/start", nil).WantProblem(409, "not_imported")
	e2e.Has(t, run(t, s, 0, "import", "hermes", home, "--as", "default=half"), "profile half: updated")
	s.Ask("half", "talk", "Hello")
	e2e.Has(t, asked(t, fake, "Hello").System, "Tides turn.")
}

func TestWhatIsMendedLaterArrivesOnceOrIsListed(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		fake, platform := model.Start(t, answer), telegram.Start(t)
		bot := platform.AddBot(rootToken)
		platform.AddBot(oldToken)
		home, state := makeHome(t, fake.URL, platform.URL)
		data, err := os.ReadFile(filepath.Join(home, "config.yaml"))
		e2e.Must(t, err)
		config := strings.Replace(string(data), "build: {", "build: {profile: helper, ", 1)
		again := []string{"import", "hermes", home}
		s.Start()

		write(t, home, map[string]string{"config.yaml": config + "x:\n\ty: 1"})
		e2e.Has(t, run(t, s, 1, again...), "board default: failed: its settings are those of", "conversations on telegram wait")
		write(t, home, map[string]string{"config.yaml": config + "kanban: {failure_limit: 7}"})
		report := run(t, s, 1, again...)
		e2e.Has(t, report, "keeps its settings: webhooks.build.", "MODEL_API_KEY is blanked out in conversations")
		e2e.Lacks(t, report, "is now at")
		e2e.Has(t, get(s, "boards/default"), `"failure_limit":7`)
		e2e.Lacks(t, get(s, "profiles/helper/sessions"), "hermes-routed")

		_, err = liveDatabase(t, filepath.Join(home, "kanban.db"), "").Exec(`INSERT INTO tasks VALUES ('t_00000003', 'Paint the rail again', 'broken', 'ready', 1780000003)`)
		e2e.Must(t, err)
		run(t, s, 1, again...)
		run(t, s, 0, "import", "start")
		bot.Queue(telegram.Group(group, owner, "And the rope?"))
		e2e.Has(t, fmt.Sprint(asked(t, fake, "And the rope?").Messages), "Under the stairs.")

		// A profile that comes after the start joins at the next one, and one that was taken off stays off.
		s.Do("PUT", "/api/v1/boards/default", `{"members": ["default", "helper", "old"]}`).Want(200)
		write(t, home, map[string]string{"profiles/broken/config.yaml": "model: {default: test, base_url: " + fake.URL + "}", "config.yaml": config + "kanban: {failure_limit: 9}"})
		_, err = state.Exec(`DELETE FROM gateway_routing`) // which leaves conversations without their chats
		e2e.Must(t, err)
		report = run(t, s, 0, again...)
		e2e.Has(t, report, "keeps its settings: failure_limit 9")
		e2e.Lacks(t, report, "messages: ", "token_secret")
		e2e.Lacks(t, get(s, "boards/default"), "broken")
		e2e.Has(t, run(t, s, 0, "import", "start"), "board default: started")
		e2e.Has(t, get(s, "boards/default"), `"members":["broken","default","helper","old"]`)
		e2e.Eventually(t, "its task is done", func() bool { return strings.Contains(get(s, "boards/default/tasks/t_00000003"), "Painted.") })

		s.Do("DELETE", "/api/v1/profiles/broken", nil)
		e2e.Has(t, run(t, s, 0, again...), "profile broken: created")
		run(t, s, 0, "import", "start")
		e2e.Has(t, get(s, "boards/default"), `"members":["broken","default","helper","old"]`)
	})
}
