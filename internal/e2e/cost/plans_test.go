package cost

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/store/storetest"
)

const (
	plannedMessages = 20_000 // of which the smallest table that grows gets 200 rows
	mostRowsRead    = 150
)

// growing names the tables that keep finished records. Jobs are not among them, since limits.jobs bounds those.
var growing = []string{
	"audit", "events", "inbox", "job_runs", "outbox", "sessions", "usage",
	"task_events", "task_links", "task_prompts", "task_runs", "task_subscriptions", "tasks",
}

// sweep matches the daily search for expired records, which reads whole tables so that no turn keeps an index for it.
var sweep = regexp.MustCompile(`(?s)^SELECT r\.profile_id, min\(.* GROUP BY 1$|^SELECT id FROM audit WHERE at < `)

// The server starts beside a history and takes each kind of turn, while PostgreSQL logs what each statement read:
// once with plans for the values, and once with the generic plans of prepared statements. SQLite then explains the same texts.
func TestNoTurnAndNoStartReadsATableThatGrows(t *testing.T) {
	database := storetest.Postgres(t)
	s := e2e.New(t, database)
	s.Args = []string{"--lease-ttl", "10m"}
	w := newWorkload(t, s.Start(), 1, 1, 128_000)
	w.each(t, 1, (*seat).chat)
	s.Stop()
	seedHistory(t, s, plannedMessages)

	statements := map[string]bool{}
	for _, mode := range []string{"force_custom_plan", "force_generic_plan"} {
		s.Env = append(s.Env, "BULKHEAD_DATABASE="+database+"&"+url.Values{
			"plan_cache_mode": {mode}, "enable_seqscan": {"off"}, "jit": {"off"}, // or it would rightly prefer to scan tables this small
			"session_preload_libraries": {"auto_explain"}, "auto_explain.log_min_duration": {"0"}, "auto_explain.log_format": {"json"},
			"auto_explain.log_analyze": {"on"}, "auto_explain.log_timing": {"off"}, "auto_explain.log_nested_statements": {"on"},
		}.Encode())
		from := len(postgresFile(t, database, "log"))
		s.Start()
		w.each(t, 1, func(s *seat) {
			s.chat()
			s.say("/undo", "I took back")
			s.everyKind()
			prompt := s.unique("errand")
			s.expect("echo: "+prompt, func() { s.addJob("in 1s", prompt) })
		})
		s.Do(http.MethodGet, e2e.ProfilePath("p0", "deliveries?state=pending"), nil).Want(http.StatusOK)
		if failed := e2e.Items[struct{ State string }](s.Do(http.MethodGet, e2e.ProfilePath("p0", "deliveries?state=failed"), nil)); len(failed) != 1 || failed[0].State != "failed" {
			t.Errorf("the history has one failed delivery, and the list has %v", failed)
		}
		w.awaitSweep(t)
		s.Stop()
		reported := map[string]bool{}
		for _, logged := range loggedPlans(t, postgresFile(t, database, "log")[from:]) {
			if sweep.MatchString(logged.Text) || reported[logged.Text] {
				continue
			}
			statements[logged.Text] = true
			logged.Plan.walk(func(step pgPlan) {
				if read := (step.Rows + step.Filtered) * step.Loops; read > mostRowsRead && slices.Contains(growing, step.Table) {
					reported[logged.Text] = true
					t.Errorf("PostgreSQL with %s read %.0f rows of %s (%s %s) for\n%s", mode, read, step.Table, step.Kind, step.Index, logged.Text)
				}
			})
		}
	}
	explainOnSQLite(t, slices.Sorted(maps.Keys(statements)))
}

// pgPlan is a step of a plan that PostgreSQL has run.
type pgPlan struct {
	Kind     string   `json:"Node Type"`
	Table    string   `json:"Relation Name"`
	Index    string   `json:"Index Name"`
	Rows     float64  `json:"Actual Rows"`
	Filtered float64  `json:"Rows Removed by Filter"`
	Loops    float64  `json:"Actual Loops"`
	Steps    []pgPlan `json:"Plans"`
}

func (p pgPlan) walk(visit func(pgPlan)) {
	visit(p)
	for _, step := range p.Steps {
		step.walk(visit)
	}
}

type loggedPlan struct {
	Text string `json:"Query Text"`
	Plan pgPlan
}

func loggedPlans(t *testing.T, log string) []loggedPlan {
	entries := strings.Split(log, " ms  plan:\n")[1:]
	plans := make([]loggedPlan, len(entries))
	for i, entry := range entries {
		if err := json.NewDecoder(strings.NewReader(entry)).Decode(&plans[i]); err != nil {
			t.Fatalf("%v in the logged plan %.500s", err, entry)
		}
	}
	return plans
}

// explainOnSQLite needs no rows: the server never has SQLite gather statistics, so its plans follow from the schema alone.
func explainOnSQLite(t *testing.T, statements []string) {
	s := e2e.New(t, "").Start()
	s.Stop()
	db := openDatabase(t, s)
	var partial string // the indexes that hold only unfinished records
	if err := db.QueryRowContext(t.Context(), `SELECT group_concat(name, ' ') FROM sqlite_master WHERE type = 'index' AND sql LIKE '%WHERE%'
		AND name NOT IN ('job_runs_once', 'job_runs_by_session', 'job_runs_by_delivery', 'sessions_latest_of_others')`).Scan(&partial); err != nil {
		t.Fatal(err)
	}
	var (
		locking  = regexp.MustCompile(` FOR (UPDATE|SHARE|KEY SHARE|NO KEY UPDATE)( OF \w+)?( SKIP LOCKED)?`)
		access   = regexp.MustCompile(`^(?:SCAN|SEARCH) (\w+)(?: EXISTS)?(?: USING (?:.*INDEX (\w*)|.*KEY))? ?(\(.*\))?`)
		wide     = regexp.MustCompile(`^(\((profile_id|board)=\?\))?$`)
		searched = map[string]bool{}
	)
	for _, statement := range statements {
		rows, err := db.QueryContext(t.Context(), "EXPLAIN QUERY PLAN "+locking.ReplaceAllString(statement, ""), make([]any, 40)...)
		if err != nil {
			continue // it is for PostgreSQL alone
		}
		for rows.Next() {
			var detail string
			if err := rows.Scan(new(int), new(int), new(int), &detail); err != nil {
				t.Fatal(err)
			}
			step := access.FindStringSubmatch(detail)
			if step == nil {
				continue
			}
			table, index, bounds := step[1], step[2], step[3]
			if aliased := regexp.MustCompile(`(?:FROM|JOIN) (\w+) (?:AS )?` + table + `\b`).FindStringSubmatch(statement); aliased != nil {
				table = aliased[1]
			}
			searched[table] = true
			if slices.Contains(growing, table) && !slices.Contains(strings.Fields(partial), index) && (wide.MatchString(bounds) || strings.Contains(detail, "AUTOMATIC")) {
				t.Errorf("SQLite plans %s for\n%s", detail, statement)
			}
		}
		if err := rows.Err(); err != nil {
			t.Fatal(err)
		}
	}
	for _, table := range []string{"events", "inbox", "job_runs", "outbox", "sessions", "task_runs", "tasks", "usage"} {
		if !searched[table] {
			t.Errorf("no statement on %s was explained", table)
		}
	}
}
