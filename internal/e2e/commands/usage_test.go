package commands

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
)

func TestWrongUsageExits2AndTouchesNothing(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	for line, cause := range map[string]string{
		"": "a verb is needed", "statsu": "did you mean status", "profile": "list", "profile frob": `unknown verb "frob"`,
		"completion frob": "unknown verb", "help frob": "unknown verb", "status --frob": "--frob", "status extra": "too many",
		"serve extra": "too many", "serve --url http://127.0.0.1:1": "--listen", "profile show": "NAME", "chat a b c": "quotes",
		"apply": "-f", "apply -f a -f b": "one file", "audit --limit -1": "--limit", "token create --role boss": "one of",
		"token create --role chat": "--profile", "deliveries a --state lost": "one of", "profile delete acme": "--yes",
		"secret list": "missing", "secret list acme --shared": "too many", "init --provider nobody": "--provider", "init --owner @me": "--owner",
		"status --data x --url http://127.0.0.1:1": "not both", "status --url localhost:8470": "http or https", "status --data=": "empty",
	} {
		env := []string{"HOME=" + home}
		exited(t, e2e.Exec(t, env, "", strings.Fields(line)...), 2).is("").notes(cause, "--help")
		exited(t, e2e.Exec(t, env, "", strings.Fields(line+" --json")...), 2).problem("wrong_usage")
	}
	if made, _ := os.ReadDir(home); len(made) > 0 {
		t.Errorf("wrong usage made %v", made)
	}
}

func TestSecretGivenAsAnArgumentIsNotEchoed(t *testing.T) {
	f := idle(t)
	for _, line := range []string{"acme KEY hunter2", "--shared KEY hunter2", "acme KEY=hunter2", "acme KEY -hunter2", "acme KEY --hunter2", "KEY hunter2"} {
		f.run(2, "", strings.Fields("secret set --json "+line)...).notes("standard input").omits("hunter2")
	}
}

func TestEveryVerbHasHelpWithExamples(t *testing.T) {
	t.Parallel()
	visited := 0
	var visit func(path ...string)
	visit = func(path ...string) {
		visited++
		help := exited(t, e2e.Exec(t, nil, "", append(path, "--help")...), 0).prints("Examples:", "--json").Stdout
		_, verbs, _ := strings.Cut(help, "Available Commands:\n")
		verbs, _, _ = strings.Cut(verbs, "\n\n")
		for line := range strings.Lines(verbs) {
			if verb := strings.Fields(line)[0]; verb != "completion" {
				visit(append(path, verb)...)
			}
		}
	}
	visit()
	if visited < 30 {
		t.Errorf("found only %d verbs", visited)
	}
}

func TestTargetComesFromFlagsThenVariables(t *testing.T) {
	f := served(t)
	f.apply(echoProfile)
	nowhere := filepath.Join(t.TempDir(), "nowhere")
	token, tokenFile := "BULKHEAD_TOKEN="+e2e.AdminToken, "BULKHEAD_TOKEN_FILE="+writeFile(t, "token", "\ufeff"+e2e.AdminToken+"\r\n")
	run := func(status int, line string, env ...string) output {
		t.Helper()
		return exited(t, e2e.Exec(t, env, "", strings.Fields(line)...), status)
	}
	run(0, "--url "+f.URL+"/ --json status", token, "BULKHEAD_DATA="+nowhere).prints(`"running": true`, "acme")
	run(0, "chat acme hello", tokenFile, "BULKHEAD_URL="+f.URL).prints("hello")
	run(0, "--data "+f.Data+" profile list", "BULKHEAD_URL=http://127.0.0.1:1").prints("acme ready")
	run(0, "status", "BULKHEAD_DATA="+f.Data).prints("is running at " + f.URL)
	if version := decode[map[string]string](run(0, "version --json")); version["version"] == "" {
		t.Errorf("got %v", version)
	}

	run(1, "status --json --url "+f.URL).problem("no_token").notes("BULKHEAD_TOKEN")
	run(1, "status --url "+f.URL, token, tokenFile).notes("unset one")
	run(1, "status --url "+f.URL+"/api/v1", token).notes("without /api/v1")
	run(1, "status", "HOME="+nowhere).notes(filepath.Join(nowhere, ".bulkhead"), "bulkhead init")
	if _, err := os.Stat(nowhere); err == nil {
		t.Error("status made a data folder")
	}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<html>")) }))
	defer proxy.Close()
	hangsUp := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer hangsUp.Close()
	for _, verb := range []string{"status", "chat acme hi", "profile delete acme --yes"} {
		run(1, verb+" --json --url "+f.URL, "BULKHEAD_TOKEN=wrong").problem("unauthenticated").notes("BULKHEAD_TOKEN")
		run(1, verb+" --json --url "+proxy.URL, token).problem("unexpected_answer")
		run(1, verb+" --json --url "+hangsUp.URL, token).problem("server_unreachable").notes("bulkhead serve")
	}
}

func TestServeTakesSharedFlagsBeforeTheVerb(t *testing.T) {
	f := idle(t)
	server := launch(t, f.Env, "--data", f.Data, "--json", "serve", "--listen", "127.0.0.1:0")
	server.out.await(t, "}")
	status := f.ok("status")
	server.interrupt()
	status.prints("running at " + decode[map[string]string](server.exits(0))["url"])
}

func TestCompletionAsksOnlyARunningServer(t *testing.T) {
	f := idle(t)
	f.apply(echoProfile + "---\nname: other\nmodel: {provider: echo}")
	complete := func(line string) output {
		return exited(t, e2e.Exec(t, f.Env, "", strings.Fields("__complete --data "+f.Data+" "+line)...), 0)
	}
	complete("chat a").is(":4\n")
	f.Start()
	for _, line := range []string{"chat a", "profile show a", "secret set a", "audit --profile a"} {
		complete(line).is("acme\n:4\n")
	}
	f.ok("completion bash").prints("__start_bulkhead")
}
