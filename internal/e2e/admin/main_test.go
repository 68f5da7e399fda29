// Package admin_test drives the real binary as an operator does: access, profiles, secrets and the process.
package admin_test

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
)

func TestMain(m *testing.M) { os.Exit(e2e.Run(m)) }

const echo = "model: {provider: echo}\n"

func at(profile string, rest ...string) string { return e2e.ProfilePath(profile, rest...) }

func secret(value string) map[string]string { return map[string]string{"value": value} }

// on is the model setting for a fake that takes no key.
func on(models *model.Server) string {
	return fmt.Sprintf("model: {provider: openai-compatible, name: m, base_url: %q}\n", models.URL)
}

// keyed is the model setting for a fake whose key is the secret MODEL_KEY.
func keyed(models *model.Server) string {
	return strings.Replace(on(models), "}", ", api_key_secret: MODEL_KEY}", 1)
}

// startGatedModel answers "re: TEXT". It holds a text that starts with "slow" until release is closed.
func startGatedModel(t *testing.T) (models *model.Server, release chan struct{}) {
	release = make(chan struct{})
	return model.Start(t, func(r model.Request) model.Answer {
		if strings.HasPrefix(r.LastUser(), "slow") {
			select {
			case <-release:
			case <-r.Context.Done():
			}
		}
		return model.Answer{Text: "re: " + r.LastUser()}
	}), release
}

func startModel(t *testing.T) *model.Server {
	models, _ := startGatedModel(t)
	return models
}

func awaitRequest(t *testing.T, models *model.Server, text string) model.Request {
	t.Helper()
	return models.Await(t, func(r model.Request) bool { return r.LastUser() == text })
}

// requestOf runs a turn in a new session and returns what the model was sent.
func requestOf(t *testing.T, s *e2e.Server, models *model.Server, profile string) model.Request {
	t.Helper()
	text := fmt.Sprint("question-", len(models.Requests()))
	s.Ask(profile, text, text)
	return awaitRequest(t, models, text)
}

func holds(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q: %.1000s", what, part, text)
		}
	}
}

func lacks(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if i := strings.Index(text, part); i >= 0 {
			t.Errorf("%s holds %q: %.300q", what, part, text[max(0, i-100):])
		}
	}
}

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	e2e.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func tempFile(t *testing.T, text string) string {
	t.Helper()
	return writeFile(t, filepath.Join(t.TempDir(), "file"), text)
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	e2e.Must(t, err)
	return string(data)
}

// folderBytes is the name and content of each file in the data folder.
func folderBytes(t *testing.T, s *e2e.Server) string {
	t.Helper()
	entries, err := os.ReadDir(s.Data)
	e2e.Must(t, err)
	var all strings.Builder
	for _, entry := range entries {
		if !entry.IsDir() {
			all.WriteString(entry.Name() + "\n" + readFile(t, filepath.Join(s.Data, entry.Name())))
		}
	}
	return all.String()
}

// rows returns every row of every table but the skipped ones, as sorted lines that start with the table's name.
func rows(t *testing.T, s *e2e.Server, skipped ...string) string {
	t.Helper()
	db := s.OpenDatabase()
	defer db.Close()
	tables := `SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite_%'`
	if s.Database != "" {
		tables = `SELECT tablename FROM pg_tables WHERE schemaname = 'public'`
	}
	var lines []string
	for _, table := range query(t, db, tables) {
		// The nodes' own tables hold heartbeats, and the ids of what has changed or gone.
		if !slices.Contains(skipped, table) && table != "nodes" && table != "changes" {
			for _, row := range query(t, db, "SELECT * FROM "+table) {
				lines = append(lines, table+" "+row)
			}
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func query(t *testing.T, db *sql.DB, text string) (lines []string) {
	t.Helper()
	result, err := db.Query(text)
	e2e.Must(t, err)
	defer result.Close()
	columns, err := result.Columns()
	e2e.Must(t, err)
	values, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	for result.Next() {
		e2e.Must(t, result.Scan(targets...))
		var fields []string
		for _, value := range values {
			fields = append(fields, value.String)
		}
		lines = append(lines, strings.Join(fields, " "))
	}
	e2e.Must(t, result.Err())
	return lines
}

// traces is all that the server has stored, logged or exposed as a metric.
func traces(t *testing.T, s *e2e.Server) string {
	t.Helper()
	return rows(t, s) + folderBytes(t, s) + s.Log() + s.Do("GET", "/metrics", nil).Want(200).Body
}
