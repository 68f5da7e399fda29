package admin_test

import (
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
	"bulkhead/internal/llm"
)

// fullDocument sets every section. MODEL_URL and BOT_URL stand for the fakes; nothing calls the other addresses.
const fullDocument = `name: acme
description: Answers the shop's customers
extends: base
soul: You are ...
timezone: Europe/Berlin
model:
  provider: openai-compatible
  name: some-model
  base_url: MODEL_URL
  api_key_secret: MODEL_KEY
  context_window: 128000
fallbacks: []
toolsets: [terminal, file]
max_steps: 90
approvals: ask
sandbox: auto
network: {allow_private: ["127.0.0.1:9100"]}
pass_secrets: [GITHUB_TOKEN]
secret_sources:
  MODEL_KEY: {shared: TEAM_KEY}
budget: {daily_tokens: 2000000}
mcp_servers:
  crm: {url: "MODEL_URL/mcp", bearer_secret: CRM_TOKEN}
installs:
  - {name: jq, url: "BOT_URL/jq", sha256: "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef", token_secret: GITHUB_TOKEN}
browser: {provider: local, idle_timeout: 2m}
curator: {interval: 7d, min_idle: 2h, stale_after: 30d, archive_after: 90d, review: propose}
channels:
  telegram:
    token_secret: TELEGRAM_BOT_TOKEN
    mode: poll
    api_url: BOT_URL
    pace: true
    owners: ["1001", 9007199254740993]
    members: ["*"]
    require_mention: true
  discord: {token_secret: DISCORD_BOT_TOKEN, api_url: "BOT_URL/api/v10", public_key: 0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef, owners: []}
  slack: {token_secret: SLACK_BOT_TOKEN, signing_secret: SECRET_NAME, api_url: "BOT_URL/api/", owners: []}
`

const botToken = "100:key-of-the-bot"

func withBot(platform *telegram.Server) string {
	return "channels: {telegram: {api_url: '" + platform.URL + "', pace: false, owners: [1]}}\n"
}

func TestFullDocumentIsStoredAndCanBeSentBack(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		s.Start().PutProfile("base", "template: true")
		s.PutProfile("acme", strings.NewReplacer("MODEL_URL", startModel(t).URL, "BOT_URL", telegram.Start(t).URL).Replace(fullDocument))
		status := s.Status("acme")
		e2e.Equal(t, "missing", strings.Join(status.Missing, " "), "MODEL_KEY CRM_TOKEN TELEGRAM_BOT_TOKEN DISCORD_BOT_TOKEN SLACK_BOT_TOKEN SECRET_NAME")

		shown := s.Do("GET", at("acme"), nil).Want(200, `"9007199254740993"`, `"stale_after":"30d"`, `"bearer_secret":"CRM_TOKEN"`).Body
		s.Do("POST", "/api/v1/apply", shown).Want(200, `"outcome":"unchanged"`)
		e2e.Equal(t, "after PUT", s.Do("PUT", at("acme"), shown).Want(200).Body, shown)
		s.Kill()
		s.Start()
		e2e.Becomes(t, "after a restart", func() string { return s.Do("GET", at("acme"), nil).Body }, shown)

		s.Do("PUT", "/api/v1/secrets/TEAM_KEY", secret("the-team-key")).Want(204)
		e2e.Equal(t, "the reply", s.Ask("acme", "s", "hello"), "re: hello")
	})
}

func TestTypoIsRefusedWhileTheOldSettingsServe(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		models := startModel(t)
		s.Start().PutProfile("acme", on(models)+"soul: the first soul")
		answer := s.Do("PUT", at("acme"), "soul: the second soul\nmodel:\n  provider: echo\n  context_windw: 1000\n")
		answer.WantProblem(422, "invalid_document", `"path":"model.context_windw"`, `"line":4`, `\"context_window\"`)
		holds(t, "the prompt", requestOf(t, s, models, "acme").System, "the first soul")

		s.Do("POST", "/api/v1/apply?dry_run=true", "name: acme\n"+echo+"---\nname: fresh\n"+echo).Want(200, `"updated"`, `"created"`)
		holds(t, "the prompt", requestOf(t, s, models, "acme").System, "the first soul")
		s.Do("GET", at("fresh"), nil).Want(404)

		s.PutProfile("acme", on(models)+"soul: the second soul")
		holds(t, "the prompt", requestOf(t, s, models, "acme").System, "the second soul")
	})
}

func TestPauseAndResumeSurviveARestart(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		s.Start().PutProfile("acme", echo)
		s.PutProfile("other", echo)
		s.Do("POST", at("acme", "pause"), nil).Want(200, `"paused"`)
		s.PutProfile("acme", echo+"soul: applying a document resumes nothing")
		s.Kill()
		s.Start().Send("acme", "s", "", "hello").WantProblem(409, "profile_paused")
		holds(t, "the other's reply", s.Ask("other", "s", "hello"), "hello")
		s.Do("POST", at("acme", "resume"), nil).Want(200, `"ready"`)
		s.Kill()
		holds(t, "the reply", s.Start().Ask("acme", "s", "hello"), "hello")
	})
}

func TestDeleteDuringATurnLeavesNothingAndDisturbsNobody(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		others, release := startGatedModel(t)
		models := model.Start(t, func(r model.Request) model.Answer {
			switch last := r.LastMessage(); last.Text {
			case "slow":
				<-r.Context.Done()
			case "remember":
				return model.Answer{Calls: []llm.Call{{Name: "memory", Arguments: `{"action": "add", "target": "memory", "content": "the-old-note"}`}}}
			}
			return model.Answer{Text: "the-old-reply"}
		})
		platform := telegram.Start(t)
		bot := platform.AddBot(botToken)
		s.Start().PutProfile("acme", keyed(models)+withBot(platform))
		s.PutProfile("other", on(others))
		s.SetSecret("acme", "MODEL_KEY", "the-old-key")
		s.SetSecret("acme", "TELEGRAM_BOT_TOKEN", botToken)
		s.Issue("chat", "acme")
		bot.Queue(telegram.Private(1, "/sethome"))
		bot.AwaitSent(1)
		s.Ask("acme", "s", "remember")
		id := e2e.Items[struct {
			ID string `json:"profile_id"`
		}](s.Do("GET", at("acme", "audit"), nil))[0].ID
		holds(t, "the rows", rows(t, s), "notes "+id, "secrets "+id, "events "+id, "home_chats "+id, "bot_claims "+id)

		waited := make(chan e2e.Response, 1)
		go func() {
			answer, _ := s.Try("POST", at("acme", "sessions/s/messages?wait=true"), `{"text": "slow"}`)
			waited <- answer
		}()
		running := awaitRequest(t, models, "slow")
		s.Send("acme", "s", "", "queued").Want(202)
		s.Send("other", "s", "m", "slow").Want(202)
		awaitRequest(t, others, "slow")

		s.Do("DELETE", at("acme"), nil).Want(204)
		lacks(t, "the rows", rows(t, s, "audit"), id)
		(<-waited).WantProblem(404, "profile_not_found")
		<-running.Context.Done()
		bot.AwaitPolling(false)
		lacks(t, "the metrics", s.Do("GET", "/metrics", nil).Body, "acme")

		close(release)
		s.SendAndWait("other", "s", "m", "slow").Want(200, "re: slow")
		e2e.Equal(t, "the other's model calls", len(others.Requests()), 1)

		s.PutProfile("acme", keyed(others))
		s.Send("acme", "s", "", "hello").WantProblem(409, "profile_not_ready")
		s.SetSecret("acme", "MODEL_KEY", "the-new-key")
		s.Ask("acme", "s", "anew")
		lacks(t, "the namesake's request", string(awaitRequest(t, others, "anew").Body), "the-old-note", "the-old-reply", "queued")
		e2e.Equal(t, "the namesake's transcript", len(s.Messages("acme", "s")), 2)
	})
}

func TestStoredDocumentThatNoLongerLoadsIsSetAsideAlone(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		damaged := map[string]string{
			"cut":     `{"name": "cut", "mod`,
			"zone":    `{"name": "zone", "model": {"provider": "echo"}, "timezone": "Mars/Olympus"}`,
			"shape":   `{"name": "shape", "model": ["echo"]}`,
			"orphan":  `{"name": "orphan", "extends": "gone"}`,
			"unknown": `{"name": "unknown", "model": {"provider": "echo"}, "from_a_later_version": true}`,
		}
		s.Start().PutProfile("sound", echo)
		for name := range damaged {
			s.PutProfile(name, echo)
			s.Ask(name, "s", "before")
		}
		s.Stop()
		for name, document := range damaged {
			s.Execute("UPDATE profiles SET document = '" + document + "' WHERE name = '" + name + "'")
		}
		from := len(s.Log())
		holds(t, "the sound one's reply", s.Start().Ask("sound", "s", "hello"), "hello")
		e2e.Equal(t, "listed", len(e2e.Items[any](s.Do("GET", "/api/v1/profiles", nil))), len(damaged)+1)
		for name := range damaged {
			status := s.Status(name)
			e2e.Equal(t, name+"'s state", status.State, "broken")
			holds(t, "the log", s.Log()[from:], `"profile":"`+name+`"`)
			s.Send(name, "s", "", "hello").WantProblem(409, "profile_broken")
			s.PutProfile(name, echo)
			s.Ask(name, "s", "after")
			e2e.Equal(t, name+"'s transcript", len(s.Messages(name, "s")), 4)
		}
	})
}
