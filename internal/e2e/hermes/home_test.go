package hermes_test

import (
	"crypto/sha256"
	"database/sql"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	_ "modernc.org/sqlite"

	"bulkhead/internal/e2e"
)

func TestMain(m *testing.M) { os.Exit(e2e.Run(m)) }

const (
	owner, paired = 1001, 1002
	group         = -100500
	rootToken     = "7000001:root-bot-token"
	oldToken      = "7000002:old-bot-token"
	longHistory   = 1300 // messages, which take several requests
)

func write(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		e2e.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		e2e.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
}

// liveDatabase stays open, as Hermes's do, so that its rows are in the log alone.
func liveDatabase(t *testing.T, path, statements string) *sql.DB {
	t.Helper()
	db, err := sql.Open("sqlite", path+"?_pragma=journal_mode(WAL)&_pragma=wal_autocheckpoint(0)&_pragma=synchronous(OFF)")
	e2e.Must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	_, err = db.Exec(statements)
	e2e.Must(t, err)
	return db
}

func fingerprint(t *testing.T, dir string) string {
	t.Helper()
	var all strings.Builder
	e2e.Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		var data []byte
		if entry.Type().IsRegular() {
			data, err = os.ReadFile(path)
		}
		fmt.Fprintf(&all, "%s %v %x\n", path, info.ModTime(), sha256.Sum256(data))
		return err
	}))
	return all.String()
}

const (
	oldTables = `CREATE TABLE sessions (id TEXT PRIMARY KEY, source TEXT, user_id TEXT, parent_session_id TEXT, started_at REAL, end_reason TEXT);
		CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id TEXT, role TEXT, content TEXT, tool_call_id TEXT, tool_calls TEXT, timestamp REAL DEFAULT 1780000000.5);`
	newTables = oldTables + `ALTER TABLE messages ADD active INTEGER DEFAULT 1; ALTER TABLE messages ADD compacted INTEGER DEFAULT 0;
		CREATE TABLE gateway_routing (scope TEXT, session_key TEXT, entry_json TEXT, updated_at REAL);`
)

// makeHome has the profiles default (recent formats), helper (reached by a route), old (early formats), twin (old's bot token) and broken.
// Every address in it is a fake's.
func makeHome(t *testing.T, modelURL, telegramURL string) (dir string, state *sql.DB) {
	dir = t.TempDir()
	bot := "telegram: {extra: {base_url: " + telegramURL + "/bot}, require_mention: no}\nstreaming: {enabled: off}\n"
	model := func(key string) string {
		return "model: {default: test, provider: custom, base_url: " + modelURL + ", api_key: " + key + "}\n"
	}
	write(t, dir, map[string]string{
		"config.yaml": model("inline-root-model-key") + bot + fmt.Sprintf("timezone: Europe/Berlin\ndisplay: {skin: slate}\n"+
			"profile_routes: [{platform: telegram, chat_id: %d, profile: helper}]\ncurator: {interval_hours: 0.0003, min_idle_hours: 0.0003}\n"+
			"platforms: {webhook: {extra: {routes: {build: {secret: inline-hook-secret, prompt: 'Build {number}'}}}}}\n", group),
		".env":                         fmt.Sprintf("export TELEGRAM_BOT_TOKEN=%q\nTELEGRAM_ALLOWED_USERS=%d # the owner\n", rootToken, owner),
		"SOUL.md":                      "You keep the lighthouse.\n",
		"memories/MEMORY.md":           "The lamp takes paraffin.\n§\nThe boat comes on Fridays.",
		"memories/USER.md":             "Takes tea without milk.",
		"skills/care/wick/SKILL.md":    "---\nname: wick\ndescription: Trims the wick\n---\nCut straight.\n",
		"skills/.archive/fog/SKILL.md": "---\nname: fog\ndescription: Sounds the horn\n---\nTwice.\n",
		"skills/.usage.json":           `{"wick": {"created_by": "agent", "use_count": 7, "last_used_at": "2020-01-02T03:04:05+00:00", "created_at": "2020-01-01T00:00:00+00:00"}}`,
		"cron/jobs.json": fmt.Sprintf(`{"jobs": [
			{"id": "aaaaaaaaaaa1", "name": "Yearly", "prompt": "Report the year.", "schedule": {"kind": "interval", "minutes": 525600}, "enabled": true,
			 "last_run_at": "2020-01-01T00:00:00+00:00", "next_run_at": "2021-01-01T00:00:00+00:00", "deliver": "origin", "origin": {"platform": "telegram", "chat_id": %d}},
			{"id": "aaaaaaaaaaa2", "name": "Resting", "prompt": "Rest.", "schedule": {"kind": "cron", "expr": "* * * * *"}, "enabled": false, "state": "paused"}]}`, owner),
		"kanban/attachments/t_00000001/log.txt": "calm sea",

		"profiles/helper/config.yaml": model("inline-helper-model-key") + "terminal: {backend: ssh}\n",
		"profiles/helper/SOUL.md":     "You row the boat.",

		"profiles/old/config.yaml":                    "\ufeffmodel: test\r\ncustom_providers:\r\n- {name: shed, base_url: " + modelURL + ", api_key: inline-old-model-key, model: test}\r\n" + bot,
		"profiles/old/.env":                           "TELEGRAM_BOT_TOKEN=" + oldToken + "\r\n",
		"profiles/old/pairing/telegram-approved.json": fmt.Sprintf(`{"%d": {"user_name": "Keeper", "approved_at": 1780000000.5}}`, paired),
		"profiles/old/sessions/sessions.json": fmt.Sprintf(`{"agent:main:telegram:dm:%d": {"session_id": "second",
			"origin": {"platform": "telegram", "chat_id": "%[1]d", "chat_type": "dm", "user_id": "%[1]d"}}}`, paired),

		"profiles/twin/config.yaml": model("inline-twin-model-key") + bot,
		"profiles/twin/.env":        "TELEGRAM_BOT_TOKEN=" + oldToken,

		"profiles/broken/config.yaml": "model:\n  api_key: \"inline-broken-model-key\n",
		"profiles/gone/config.yaml":   model("inline-gone-model-key"),
		"profiles/.deleted/gone":      "",
	})
	state = liveDatabase(t, filepath.Join(dir, "state.db"), newTables+fmt.Sprintf(`
		INSERT INTO sessions (id, source, user_id, started_at) VALUES ('now', 'telegram', '%[1]d', 2), ('long', 'cli', NULL, 1);
		WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %[3]d)
			INSERT INTO messages (session_id, role, content) SELECT 'long', iif(i %% 2, 'user', 'assistant'), 'line ' || i FROM n;
		INSERT INTO messages (session_id, role, content, tool_call_id, tool_calls, active, compacted) VALUES
			('now', 'user', 'A folded question', NULL, NULL, 0, 1),
			('now', 'user', 'How much oil is left? My key is inline-root-model-key', NULL, NULL, 1, 0),
			('now', 'assistant', NULL, NULL, '[{"id": "c1", "function": {"name": "read_file", "arguments": "{}"}}, {"id": "c2", "function": {"name": "todo", "arguments": "{"}}]', 1, 0),
			('now', 'tool', 'nine cans', 'c1', NULL, 1, 0),
			('now', 'tool', 'a stray result', 'c9', NULL, 1, 0),
			('now', 'assistant', 'Nine cans.', NULL, NULL, 1, 0),
			('now', 'user', 'An undone question', NULL, NULL, 0, 0),
			('now', 'user', char(0) || 'json:[{"type": "text", "text": "See the gauge"}]', NULL, NULL, 1, 0);
		INSERT INTO gateway_routing VALUES
			('', 'agent:main:telegram:dm:%[1]d', '{"session_id": "now", "origin": {"platform": "telegram", "chat_id": "%[1]d", "chat_type": "dm", "user_id": "%[1]d"}}', 1),
			('', 'agent:helper:telegram:group:%[2]d:%[1]d', '{"session_id": "routed", "origin": {"platform": "telegram", "chat_id": "%[2]d", "chat_type": "group", "user_id": "%[1]d"}}', 1);`,
		owner, group, longHistory))
	liveDatabase(t, filepath.Join(dir, "profiles/helper/state.db"), newTables+`INSERT INTO sessions (id, source) VALUES ('routed', 'telegram');
		INSERT INTO messages (session_id, role, content) VALUES ('routed', 'user', 'Where are the oars?'), ('routed', 'assistant', 'Under the stairs.');`)
	liveDatabase(t, filepath.Join(dir, "profiles/old/state.db"), oldTables+`INSERT INTO sessions VALUES ('first', 'telegram', NULL, NULL, 1, 'compression'), ('second', 'telegram', NULL, 'first', 2, NULL);
		INSERT INTO messages (session_id, role, content) VALUES ('first', 'user', 'Count the gulls.'), ('first', 'assistant', 'Forty.'), ('second', 'user', 'And terns?'), ('second', 'assistant', 'Six.');`)
	liveDatabase(t, filepath.Join(dir, "kanban.db"), `CREATE TABLE tasks (id TEXT, title TEXT, assignee TEXT, status TEXT, created_at INTEGER);
		CREATE TABLE task_links (parent_id TEXT, child_id TEXT); CREATE TABLE task_comments (task_id TEXT, author TEXT, body TEXT, created_at INTEGER);
		CREATE TABLE task_runs (task_id TEXT, profile TEXT, outcome TEXT, summary TEXT); CREATE TABLE task_attachments (task_id TEXT, filename TEXT, stored_path TEXT);
		INSERT INTO tasks VALUES ('t_00000002', 'Paint the rail', 'helper', 'running', 1780000000), ('t_00000001', 'Scrape the rail', 'old', 'done', 1780000001);
		INSERT INTO task_links VALUES ('t_00000001', 't_00000002'); INSERT INTO task_comments VALUES ('t_00000002', 'default', 'Use the red tin.', 1780000002);
		INSERT INTO task_runs VALUES ('t_00000001', 'old', 'completed', 'Scraped to the metal.'), ('t_00000002', 'helper', NULL, NULL);
		INSERT INTO task_attachments VALUES ('t_00000001', 'log.txt', '/elsewhere/kanban/attachments/t_00000001/log.txt');`)
	return dir, state
}
