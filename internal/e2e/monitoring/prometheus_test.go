package monitoring

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
	"bulkhead/internal/store/storetest"
)

type rule struct {
	Alert, Expr string
	Annotations struct{ Summary string }
}

func rules(t *testing.T) (all []rule) {
	for _, group := range decode[struct{ Groups []struct{ Rules []rule } }](t, "deploy/prometheus/alerts.yml").Groups {
		all = append(all, group.Rules...)
	}
	if len(all) == 0 {
		t.Fatal("there are no rules")
	}
	return all
}

func TestEveryAlertFiresAndStaysQuietInItsUnitTests(t *testing.T) {
	t.Parallel()
	const tests = "deploy/prometheus/alerts_test.yml"
	fires, quiet := map[string]bool{}, map[string]bool{}
	for _, test := range decode[struct {
		Tests []struct {
			Cases []struct {
				Alertname string
				Alerts    []any `yaml:"exp_alerts"`
			} `yaml:"alert_rule_test"`
		}
	}](t, tests).Tests {
		for _, c := range test.Cases {
			fires[c.Alertname] = fires[c.Alertname] || len(c.Alerts) > 0
			quiet[c.Alertname] = quiet[c.Alertname] || len(c.Alerts) == 0
		}
	}
	for _, r := range rules(t) {
		holds(t, r.Alert, map[string]bool{
			"a test has it fire":       fires[r.Alert],
			"a test has it stay quiet": quiet[r.Alert],
			"the docs name it":         strings.Contains(source(t, "docs/monitoring.md"), "`"+r.Alert+"`"),
		})
	}
	run(t, need(t, "prometheus", "promtool"), "test", "rules", root+"/"+tests)
}

// prometheus is a real one, on the project's settings.
type prometheus struct {
	*e2e.Client
	t *testing.T
}

func startPrometheus(t *testing.T, token string, a, b *e2e.Server) prometheus {
	dir, settings := t.TempDir(), source(t, "deploy/prometheus/prometheus.yml")
	for old, with := range map[string]string{
		"node-a:8470": strings.TrimPrefix(a.URL, "http://"), "node-b:8470": strings.TrimPrefix(b.URL, "http://"),
		"/run/secrets/metrics_token": write(t, dir, "token", token+"\n"), "15s": "1s",
	} {
		settings = replace(t, settings, old, with)
	}
	write(t, dir, "alerts.yml", source(t, "deploy/prometheus/alerts.yml"))
	file := write(t, dir, "prometheus.yml", settings)
	run(t, need(t, "prometheus", "promtool"), "check", "config", "--lint-fatal", file)
	line := background(t, exec.Command(need(t, "prometheus", "prometheus"),
		"--config.file", file, "--storage.tsdb.path", dir+"/data", "--web.listen-address", "127.0.0.1:0"), `msg="Listening on"`)
	p := prometheus{e2e.NewClient(t, "http://"+regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(line), ""), t}
	e2e.Eventually(t, "Prometheus is ready", func() bool { return p.Do(http.MethodGet, "/-/ready", nil).Status == http.StatusOK })
	return p
}

// query returns the labels of each result. It fails the test if the query does not parse.
func (p prometheus) query(expr string) (found []map[string]string) {
	p.t.Helper()
	expr = strings.NewReplacer("$job", "bulkhead", "$profile", ".+", "$__rate_interval", "5m").Replace(expr)
	answer := p.Do(http.MethodGet, "/api/v1/query?query="+url.QueryEscape(expr), nil).Want(http.StatusOK)
	for _, result := range e2e.Decode[struct {
		Data struct {
			Result []struct{ Metric map[string]string }
		}
	}](answer).Data.Result {
		found = append(found, result.Metric)
	}
	return found
}

func submatches(pattern, text string) (all []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		all = append(all, match[1])
	}
	return all
}

// checkNames wants a series for each selector of a query, with the labels that the query groups by and that its text shows.
func (p prometheus) checkNames(expr, text string) {
	p.t.Helper()
	p.query(expr)
	selectors := submatches(`\b((?:bulkhead_\w+|up\b)(?:\{[^}]*\})?)`, expr)
	if len(selectors) == 0 {
		p.t.Errorf("%s names no metric of the server's", expr)
	}
	shown := submatches(`\{\{ ?(?:\$labels\.)?(\w+) ?\}\}`, text)
	labels := slices.Clone(shown)
	for i, list := range submatches(`\b(?:by|on) \(([^)]*)\)`, expr) {
		grouped := strings.Split(list, ", ")
		labels = append(labels, grouped...)
		if i == 0 && slices.ContainsFunc(shown, func(label string) bool { return !slices.Contains(grouped, label) }) {
			p.t.Errorf("%s drops a label that %q shows", expr, text)
		}
	}
	for _, selector := range selectors {
		found := p.query(selector)
		if len(found) == 0 {
			p.t.Errorf("the servers have no series %s", selector)
			continue
		}
		for _, label := range labels {
			if found[0][label] == "" {
				p.t.Errorf("%s has no label %s", selector, label)
			}
		}
	}
}

// twoNodes share a database and a data folder.
func twoNodes(t *testing.T, args ...string) (a, b *e2e.Server) {
	database := storetest.Postgres(t)
	a, b = e2e.New(t, database), e2e.New(t, database)
	b.Data = a.Data
	a.Args, b.Args = append([]string{"--node", "a"}, args...), append([]string{"--node", "b"}, args...)
	return a.Start(), b.Start()
}

// causeTrouble leaves a deaf bot, a late job and a budget that is spent, and uses all that has labels.
func causeTrouble(t *testing.T, s *e2e.Server) {
	provider, platform := model.Start(t, e2e.Obey), telegram.Start(t)
	document := e2e.Midday() + fmt.Sprintf("model: {provider: openai-compatible, name: m, base_url: %q, price: {input: 1, output: 1}}\n", provider.URL) +
		fmt.Sprintf("channels: {telegram: {api_url: %q, pace: false, owners: ['1']}}\n", platform.URL)
	token := "100001:" + strings.Repeat("A", 35)
	bot := platform.AddBot(token)
	s.PutProfile("acme", document)
	s.SetSecret("acme", "TELEGRAM_BOT_TOKEN", token)
	bot.Queue(telegram.Private(1, "hello"))
	bot.AwaitText("hello")
	s.PutProfile("acme", document+"budget: {daily_tokens: 1}")

	s.PutProfile("deaf", document)
	s.SetSecret("deaf", "TELEGRAM_BOT_TOKEN", "100002:"+strings.Repeat("B", 35))
	s.PutProfile("keyless", keyless(provider))
	addJob(s, "keyless", "every 1s")
	s.As("wrong").Do(http.MethodGet, "/metrics", nil).Want(http.StatusUnauthorized)
}

func TestPrometheusScrapesAllThatRulesAndDashboardName(t *testing.T) {
	t.Parallel()
	need(t, "prometheus", "prometheus")
	a, b := twoNodes(t)
	scraper, _ := a.Issue("metrics", "")
	p := startPrometheus(t, scraper.Token, a, b)
	causeTrouble(t, a)
	for _, wanted := range []string{
		`count(up == 1) == 2`, `rate(bulkhead_deliveries_total[5m])`, `rate(bulkhead_refusals_total[5m])`, `rate(bulkhead_turns_total[5m])`, `bulkhead_job_lag_seconds > 0`,
		`ALERTS{alertname="BulkheadBotDeaf",profile="deaf"}`, `ALERTS{alertname="BulkheadBudgetSpent",profile="acme",alertstate="firing"}`,
		`sum(bulkhead_profiles_held) == sum(bulkhead_profiles) / 2 == 3`,
	} {
		e2e.Eventually(t, "Prometheus has "+wanted, func() bool { return len(p.query(wanted)) > 0 })
	}
	for _, r := range rules(t) {
		p.checkNames(r.Expr, r.Annotations.Summary)
	}

	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr, LegendFormat string }
		}
	}
	e2e.Must(t, json.Unmarshal([]byte(source(t, "deploy/grafana/bulkhead.json")), &dashboard))
	holds(t, "the dashboard", map[string]bool{"it has panels and variables": len(dashboard.Panels) > 0 && len(dashboard.Templating.List) > 0})
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			selector, label, _ := strings.Cut(replace(t, strings.TrimSuffix(variable.Query, ")"), "label_values(", ""), ", ")
			p.checkNames(selector, "{{"+label+"}}")
		}
	}
	for _, panel := range dashboard.Panels {
		holds(t, panel.Title, map[string]bool{"it has a query": panel.Type == "row" || len(panel.Targets) > 0})
		for _, target := range panel.Targets {
			p.checkNames(target.Expr, target.LegendFormat)
			holds(t, panel.Title, map[string]bool{target.Expr + " has a result": len(p.query(target.Expr)) > 0})
		}
	}

	docs := source(t, "docs/monitoring.md")
	for _, s := range []*e2e.Server{a, b} {
		for _, name := range submatches(`(?m)^# TYPE (\w+)`, exposition(s)) {
			usual := strings.HasPrefix(name, "bulkhead_go_") || strings.HasPrefix(name, "bulkhead_process_")
			holds(t, name, map[string]bool{"docs/monitoring.md lists it": usual || strings.Contains(docs, "`"+name+"`")})
		}
	}
}
