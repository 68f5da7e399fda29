package admin_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
	"bulkhead/internal/store/storetest"
)

func awaitReadiness(t *testing.T, s *e2e.Server, status int) {
	t.Helper()
	anyone := s.As("")
	e2e.Eventually(t, fmt.Sprint("/readyz answers ", status), func() bool { return anyone.Do("GET", "/readyz", nil).Status == status })
}

func TestDrainFailsReadinessAndFinishesTheTurn(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		models, release := startGatedModel(t)
		s.Args = []string{"--drain-timeout", "2m"}
		s.Start().PutProfile("acme", on(models))
		s.Do("GET", "/readyz", nil).Want(200)
		s.Send("acme", "s", "", "slow").Want(202)
		awaitRequest(t, models, "slow")
		s.Signal(syscall.SIGTERM)
		awaitReadiness(t, s, 503)
		s.Do("GET", "/readyz", nil).WantProblem(503, "shutting_down")
		s.Do("GET", "/healthz", nil).Want(200)
		close(release)
		s.AwaitExit()
		holds(t, "the rows", rows(t, s), "re: slow")
	})
}

func TestReadinessFollowsPostgreSQL(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, storetest.Postgres(t)).Start()
	s.PutProfile("acme", echo)
	chat, _ := s.Issue("chat", "acme")
	address, err := url.Parse(s.Database)
	e2e.Must(t, err)
	name := strings.TrimPrefix(address.Path, "/")
	storetest.Administer(t, "ALTER DATABASE "+name+" ALLOW_CONNECTIONS false")
	storetest.Administer(t, "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE datname = '"+name+"'")

	s.Do("GET", "/readyz", nil).WantProblem(503, "database_unavailable")
	s.Do("GET", "/healthz", nil).Want(200)
	s.Do("GET", "/metrics", nil).Want(200, "bulkhead_goroutines")
	s.Send("acme", "s", "", "not stored").WantProblem(503, "database_unavailable")
	chat.Send("acme", "s", "", "not stored").WantProblem(503, "database_unavailable") // a 401 would make a client drop its token
	s.Do("PUT", at("other"), echo).WantProblem(503, "database_unavailable")

	storetest.Administer(t, "ALTER DATABASE "+name+" ALLOW_CONNECTIONS true")
	awaitReadiness(t, s, 200)
	e2e.Eventually(t, "a message is taken", func() bool { return s.Send("acme", "s", "m", "hello").Status == 202 })
	s.SendAndWait("acme", "s", "m", "hello").Want(200)
	e2e.Equal(t, "the transcript", len(s.Messages("acme", "s")), 2)
	s.Stop()
}

func TestMetricsMove(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		models, release := startGatedModel(t)
		platform, sendable := telegram.Start(t), make(chan struct{})
		bot := platform.AddBot(botToken)
		bot.FailNext("sendMessage", telegram.BlockUntil(sendable))
		await := func(holds func(float64) bool, series ...string) {
			t.Helper()
			for _, name := range series {
				e2e.Eventually(t, name+" has moved", func() bool { return holds(s.Metric("bulkhead_" + name)) })
			}
		}
		positive, zero := func(v float64) bool { return v > 0 }, func(v float64) bool { return v == 0 }
		inbox := []string{`queue_depth{queue="inbox"}`, `queue_oldest_age_seconds{queue="inbox"}`, "turns_running", `goroutines{name="gateway.turn"}`}
		outbox := []string{`queue_depth{queue="outbox"}`, `queue_oldest_age_seconds{queue="outbox"}`}
		ended := []string{
			`turns_total{outcome="replied",profile="acme"}`, "turn_duration_seconds_sum", "queue_wait_seconds_count", "model_call_duration_seconds_sum",
			`tokens_total{direction="input",profile="acme"}`, `tokens_total{direction="output",profile="acme"}`, `deliveries_total{outcome="sent",platform="telegram"}`,
		}

		s.Start().PutProfile("acme", on(models)+withBot(platform))
		await(zero, ended...)
		await(positive, `channel_state{platform="telegram",profile="acme",state="waiting"}`, `profiles{state="ready"}`)
		s.SetSecret("acme", "TELEGRAM_BOT_TOKEN", botToken)
		bot.Queue(telegram.Private(1, "slow"))
		await(positive, inbox...)
		close(release)
		await(positive, outbox...)
		await(zero, inbox...)
		close(sendable)
		await(zero, outbox...)
		await(positive, ended...)
		s.Socket("acme")
		await(positive, `channel_state{platform="telegram",profile="acme",state="connected"}`, "websockets ", "database_commits_total", "database_writes_total")

		// Only a bug moves these, but an alert needs them to exist.
		exposition := s.Do("GET", "/metrics", nil).Want(200, `bulkhead_unscoped_reads_total{resource="secrets"} 0`, `bulkhead_unscoped_reads_total{resource="store"} 0`, "bulkhead_panics_total 0").Body
		s.As("").Do("GET", "/metrics", nil).Want(401)
		e2e.Equal(t, "refusals", s.Metric(`bulkhead_refusals_total{code="unauthenticated"}`), 1)
		for _, match := range regexp.MustCompile(`(?m)^# TYPE (\S+)`).FindAllStringSubmatch(exposition, -1) {
			if !strings.HasPrefix(match[1], "bulkhead_") {
				t.Errorf("%s is not named bulkhead_*", match[1])
			}
		}
	})
}

func TestLogIsJSONAndNamesTheProfile(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		models := model.Start(t, func(r model.Request) model.Answer {
			return model.Answer{Status: 401, Body: `{"error": {"message": "Incorrect key: ` + r.Key + `"}}`}
		})
		s.Start().PutProfile("acme", keyed(models))
		s.SetSecret("acme", "MODEL_KEY", "the-model-key")
		lacks(t, "the answer", s.SendAndWait("acme", "s", "", "hello").Want(502).Body, "the-model-key")
		s.As("").Do("GET", at("acme"), nil).Want(401)
		s.Do("DELETE", at("acme"), nil).Want(204)
		s.Stop()
		var named string
		for line := range strings.Lines(s.Log()) {
			var entry struct{ Time, Level, Msg, Action, Profile string }
			if strings.HasPrefix(line, "Bulkhead is listening") || strings.HasPrefix(line, "Open the console") || strings.Contains(line, "/?signin=") { // on standard output
				continue
			}
			if json.Unmarshal([]byte(line), &entry) != nil || entry.Time == "" || entry.Level == "" || strings.Count(line, `"profile":`) > 1 {
				t.Errorf("not a log entry: %s", line)
			}
			if entry.Profile == "acme" {
				named += entry.Msg + " " + entry.Action + "\n"
			}
		}
		holds(t, "the lines that name acme", named, "profile.put", "secret.set", "a turn failed", "refused profile.get", "profile.delete")
		lacks(t, "the log", s.Log(), "the-model-key")
	})
}

func TestGoroutinesReturnToIdleAfterProfilesAreDeleted(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		const count = 8
		models, platform := startModel(t), telegram.Start(t)
		s.Start()
		e2e.Eventually(t, "the start is over", func() bool { return s.Metric(`bulkhead_goroutines{name="app.purge"}`) == 0 })
		named, all := s.Metric("bulkhead_goroutines{"), s.Metric("bulkhead_go_goroutines")
		for i := range count {
			name, token := fmt.Sprint("p", i), fmt.Sprintf("10%d:key-of-the-bot", i)
			bot := platform.AddBot(token)
			s.PutProfile(name, on(models)+withBot(platform))
			s.SetSecret(name, "TELEGRAM_BOT_TOKEN", token)
			bot.Queue(telegram.Private(1, "hello"))
			bot.AwaitSent(1)
			socket := s.Socket(name)
			socket.Write(e2e.Frame{Type: "send", Session: "s", Text: "slow " + name})
			awaitRequest(t, models, "slow "+name)
			s.Ask(name, "other", "so that a connection is idle")
		}
		for _, name := range []string{"gateway.receiver", "gateway.turn"} {
			e2e.Becomes(t, "the goroutines named "+name, func() float64 { return s.Metric(`bulkhead_goroutines{name="` + name + `"`) }, count)
		}
		for i := range count {
			s.Do("DELETE", at(fmt.Sprint("p", i)), nil).Want(204)
		}
		e2e.Eventually(t, "the named goroutines have ended", func() bool { return s.Metric("bulkhead_goroutines{") <= named })
		// A scrape has a few of its own, but fewer than a leak of one for each profile.
		e2e.Eventually(t, "the libraries' goroutines have ended", func() bool { return s.Metric("bulkhead_go_goroutines") < all+count/2 })
	})
}
