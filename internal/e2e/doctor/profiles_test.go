package doctor

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/discord"
	"bulkhead/internal/fake/mcp"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/slack"
	"bulkhead/internal/fake/telegram"
	"bulkhead/internal/fake/transcription"
	"bulkhead/internal/store/storetest"
)

func TestEachServiceIsTriedAndNobodyIsWrittenTo(t *testing.T) {
	t.Parallel()
	const key, badKey, botToken, discordToken = "good-model-key-123", "leaky-model-key-456", "100:telegram-key-789", "MTAw.discord.key-012"
	tg, dc, sl, ears := telegram.Start(t), discord.Start(t), slack.Start(t), transcription.Start(t)
	bot, app, tools := tg.AddBot(botToken), sl.AddApp(), mcp.Start(t, mcp.Options{})
	dc.AddBot(discordToken)
	good := model.Start(t, e2e.Obey)
	refusing := model.Start(t, func(model.Request) model.Answer {
		return model.Answer{Status: http.StatusUnauthorized, Body: `{"error":{"message":"bad key ` + badKey + `"}}`}
	})
	s := e2e.New(t, "").Start()
	const keyed = "model: {provider: openai-compatible, name: test, api_key_secret: KEY, base_url: %s}\n"
	s.PutProfile("whole", fmt.Sprintf(keyed+`transcription: {base_url: %q, api_key_secret: KEY}
mcp_servers: {crm: {url: %q}}
channels:
  telegram: {api_url: %q, owners: ["1"]}
  discord: {api_url: %q, owners: ["1"]}
  slack: {api_url: %q, signing_secret: SIGNING, owners: [U1]}
`, good.URL, ears.URL, tools.URL, tg.URL, dc.URL, sl.URL))
	for name, value := range map[string]string{"KEY": key, "TELEGRAM_BOT_TOKEN": botToken, "DISCORD_BOT_TOKEN": discordToken, "SLACK_BOT_TOKEN": app.Token, "SIGNING": app.SigningSecret} {
		s.SetSecret("whole", name, value)
	}
	s.PutProfile("wrong", fmt.Sprintf(keyed+"channels: {telegram: {api_url: %q, owners: ['1']}}", refusing.URL, tg.URL))
	s.SetSecret("wrong", "KEY", badKey)
	s.SetSecret("wrong", "TELEGRAM_BOT_TOKEN", "200:unknown-to-telegram")
	for i := range 40 {
		s.PutProfile(fmt.Sprintf("new%02d", i), fmt.Sprintf(keyed, good.URL))
	}
	bot.AwaitPolling(true)

	result := s.CLI("", "doctor", "--json")
	all := diagnosed(t, result, 1)
	for _, part := range []string{"model", "transcription", "mcp_servers.crm", "telegram", "discord", "slack"} {
		all.want(part, "ok", "[whole]")
	}
	all.want("model", "failure", "[wrong]", "bad key [redacted]")
	all.want("telegram", "failure", "[wrong]", "token")
	if group := all.want("model", "failure", "bulkhead secret set PROFILE KEY"); len(group.Profiles) != 40 {
		t.Errorf("40 profiles lack the same key, but the finding has %v", group.Profiles)
	}
	for _, secret := range []string{key, badKey, botToken, "unknown-to-telegram", discordToken, app.Token, e2e.MasterKey, e2e.AdminToken} {
		if strings.Contains(result.Stdout+result.Stderr, secret) {
			t.Errorf("it printed the secret %s", secret)
		}
	}
	if heard := ears.Requests(); len(heard) != 1 || heard[0].Key != key {
		t.Errorf("want one transcription with the profile's key, got %+v", heard)
	}
	wantExit(t, s.CLI("", "doctor", "new01", "new02", "new03", "new04", "new05", "new06"), 1, "[new01, new02, new03, new04 and 2 more]")
	wantExit(t, s.CLI("", "doctor", "nobody"), 1, "correct the name")
	wantExit(t, s.CLI("", "doctor", "--timeout", "2m"), 2, "from 1s to 1m")

	owner, _ := s.Issue("owner", "whole")
	own := diagnosed(t, e2e.Exec(t, []string{"BULKHEAD_TOKEN=" + owner.Token}, "", "doctor", "--json", "--url", s.URL), 0)
	own.want("model", "ok", "[whole]")
	own.want("server", "warning", "admin token")

	s.Kill() // which leaves its address behind
	polls := len(bot.Calls("getUpdates"))
	stopped := diagnosed(t, s.CLI("", "doctor", "whole", "--json"), 0)
	stopped.want("server", "warning", "none is running")
	stopped.want("telegram", "ok")
	if len(bot.Sent()) > 0 || bot.Conflicts() > 0 || len(bot.Calls("getUpdates")) > polls || len(app.Calls("chat.postMessage")) > 0 {
		t.Error("the doctor sent a message or polled")
	}
}

func TestASilentModelIsGivenUpOn(t *testing.T) {
	t.Parallel()
	never := make(chan struct{})
	silent := model.Start(t, func(model.Request) model.Answer { return model.Answer{Text: "O", Pause: never} })
	s := e2e.New(t, "").Start()
	var documents strings.Builder
	for i := range 120 {
		fmt.Fprintf(&documents, "---\nname: p%03d\n%s", i, e2e.ModelAt(silent))
	}
	wantExit(t, s.CLI(documents.String(), "apply", "-f", "-"), 0, "p119")
	found := diagnosed(t, s.CLI("", "doctor", "--json", "--timeout", "1s"), 1)
	found.want("model", "failure", "in 1s")
	found.want("profile", "warning", "not checked", "p119")
}

func TestChromiumIsReallyStarted(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, "").Start()
	broken := filepath.Join(t.TempDir(), "chromium")
	e2e.Must(t, os.WriteFile(broken, []byte("#!/bin/sh\necho libnss3 is missing >&2; exit 127\n"), 0o700))
	s.PutProfile("broken", echo+"toolsets: [browser]\nsandbox: none\nbrowser: {path: "+broken+"}")
	s.PutProfile("absent", echo+"toolsets: [browser]\nbrowser: {path: "+broken+"-not}")
	s.PutProfile("real", echo+"toolsets: [browser]")
	found := diagnosed(t, s.CLI("", "doctor", "--json", "--timeout", "1m"), 1)
	found.want("chromium", "failure", "[broken]", "libnss3 is missing")
	found.want("chromium", "failure", "[absent]", "apt install chromium")
	found.want("sandbox", "warning", "[broken]", "other profiles included")
	if _, err := exec.LookPath("chromium"); err == nil && s.Status("real").Sandbox.Kind == "bubblewrap" {
		found.want("chromium", "ok", "[real]", "Chrome/")
		found.want("sandbox", "ok", "bubblewrap starts")
	}
	if left, _ := filepath.Glob(filepath.Join(s.Data, "workspaces/*/kept/browser/*")); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}

func TestNodesAndTheirWorkspaces(t *testing.T) {
	t.Parallel()
	url := storetest.Postgres(t)
	var nodes []*e2e.Server
	for _, name := range []string{"one", "near", "far"} {
		s := e2e.New(t, url)
		if s.Args = []string{"--node", name}; name == "near" {
			s.Data = nodes[0].Data
		}
		nodes = append(nodes, s.Start())
	}
	for _, name := range []string{"a", "b", "c"} {
		nodes[0].PutProfile(name, echo)
	}
	found := diagnosed(t, nodes[0].CLI("", "doctor", "--json"), 0)
	found.want("nodes", "ok", "one (", "near (", "far (")
	found.want("workspaces", "ok", "near")
	found.want("workspaces", "warning", "far", "shared volume")
	found.want("model", "ok", "[a b c]")
	if left, _ := filepath.Glob(filepath.Join(nodes[0].Data, "workspaces/.*")); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
	nodes[0].Execute(`UPDATE nodes SET version = 'v0.0.1' WHERE name = 'far'`)
	diagnosed(t, nodes[0].CLI("", "doctor", "--json"), 0).want("nodes", "warning", "far (v0.0.1)")
}
