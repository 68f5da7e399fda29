package commands

import (
	"encoding/binary"
	"os"
	"testing"
	"unicode/utf16"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
)

func inUTF16(text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = binary.LittleEndian.AppendUint16(data, unit)
	}
	return string(data)
}

// wantKey fails unless both a chat and the check send the model exactly this key.
func (f folder) wantKey(fake *model.Server, key string) {
	f.t.Helper()
	before := len(fake.Requests())
	f.ok("chat acme hi")
	f.ok("profile check acme")
	if got := fake.Requests()[before:]; len(got) != 2 || got[0].Key != key || got[1].Key != key {
		f.t.Fatalf("want two requests with the key %q, got %+v", key, got)
	}
}

func TestImportReadsFilesAsPeopleSaveThem(t *testing.T) {
	f := served(t)
	fake := f.withModel(answerOK)
	for key, content := range map[string]string{
		"key-after-bom":   "\ufeffMODEL_KEY=key-after-bom\r\nOTHER=other-value\r\n",
		"key-in-utf-16":   inUTF16("MODEL_KEY=key-in-utf-16\r\n"),
		"key-with-export": "# from a shell profile\nexport MODEL_KEY=key-with-export\n",
		`{"a":"b\c$d=e"}`: `MODEL_KEY='{"a":"b\c$d=e"}'`,
	} {
		file := writeFile(t, ".env", content)
		f.run(0, "", "secret", "import", "acme", file).prints("MODEL_KEY: set").omits(key)
		f.wantKey(fake, key)
		if after, _ := os.ReadFile(file); string(after) != content {
			t.Errorf("the file became %q", after)
		}
	}
}

func TestSetKeepsTheValuesBytes(t *testing.T) {
	f := served(t)
	fake := f.withModel(answerOK)
	const key = `{"k":"a\\b\n$HOME='é'<&>=="}`
	for _, input := range []string{key, key + "\n", "\ufeff" + key + "\r\n"} {
		f.run(0, input, "secret", "set", "acme", "MODEL_KEY")
		f.wantKey(fake, key)
	}
	for input, cause := range map[string]string{"caf\xe9-key": "UTF-8", inUTF16("key"): "UTF-16", "\n": "empty"} {
		f.run(1, input, "secret", "set", "acme", "MODEL_KEY").notes(cause)
	}
	f.wantKey(fake, key)
}

func TestNoVerbRewritesAFileOrExpandsAReference(t *testing.T) {
	f := idle(t)
	f.Env = append(f.Env, "KEY=value-from-the-environment")
	fake := model.Start(t, answerOK)
	content := "# keep me\nsoul: Say ${KEY}\n" + modelProfile(fake) + "secret_sources: {MODEL_KEY: {env: KEY}}\n"
	file := writeFile(t, "p.yaml", content)
	f.ok("apply -f " + file)
	f.wantKey(fake, "value-from-the-environment")
	f.ok("profile pause acme")
	for _, line := range []string{"profile get acme", "profile show acme", "profile list --json"} {
		f.ok(line).prints("Say ${KEY}", "KEY").omits("value-from")
	}
	if after, _ := os.ReadFile(file); string(after) != content {
		t.Errorf("the file became %q", after)
	}
}

func TestVariableKnownOnlyToTheServerBreaksNoVerb(t *testing.T) {
	f := idle(t)
	shell := f.Env
	f.Env = append([]string{"SERVICE_KEY=known-to-the-service"}, shell...)
	f.Start()
	f.Env = shell
	fake := model.Start(t, answerOK)
	f.apply(modelProfile(fake) + "secret_sources: {MODEL_KEY: {env: SERVICE_KEY}}\n")
	exited(t, e2e.Exec(t, nil, "", "status", "--data", f.Data), 0).prints("acme ready")
	f.wantKey(fake, "known-to-the-service")
	f.Stop()
	f.ok("status").prints("acme not_ready", "MODEL_KEY")
}

func TestUnsetReferenceIsNamedAndNeverSent(t *testing.T) {
	f := idle(t)
	fake := model.Start(t, answerOK)
	f.run(1, "name: acme\nmodel:\n  provider: ollama\n  name: m\n  base_url: "+fake.URL+"\n  api_key_secret: ${KEY}\n", "apply", "-f", "-").
		notes("<stdin>:6: model.api_key_secret", "secret_sources")
	f.apply(modelProfile(fake) + "secret_sources: {MODEL_KEY: {env: UNSET_KEY}}\n").notes("UNSET_KEY")
	f.run(1, "", "chat", "acme", "hi", "--json").problem("profile_not_ready").notes("UNSET_KEY")
	f.apply(modelProfile(fake))
	f.CLI("MODEL_KEY=${UNSET_KEY}\n", "secret", "import", "acme", "-")
	f.run(1, "", "chat", "acme", "hi").notes("MODEL_KEY")
	if requests := fake.Requests(); len(requests) > 0 {
		t.Errorf("the model got the key %q", requests[0].Key)
	}
}

func TestAJobGetsTheSameBytesAsAChat(t *testing.T) {
	f := served(t)
	fake := f.withModel(answerOK)
	f.run(0, "", "cron", "create", "acme", "in 2h", "Report", "--name", "report")
	const set, exported = `{"k":"a\\b$HOME=='"}`, `{"e":"c\d$e="}`
	wantEverywhere := func(key string) {
		t.Helper()
		f.wantKey(fake, key)
		before := len(fake.Requests())
		f.ok("cron run acme report")
		if got := fake.Requests()[before:]; len(got) != 1 || got[0].Key != key {
			t.Fatalf("want one request with the key %q, got %+v", key, got)
		}
	}
	f.run(0, set, "secret", "set", "acme", "MODEL_KEY")
	wantEverywhere(set)
	f.run(0, "export MODEL_KEY='"+exported+"'\n", "secret", "import", "acme", "-")
	wantEverywhere(exported)
}

func TestAFileWithASyntaxErrorChangesNothing(t *testing.T) {
	f := served(t)
	fake := f.withModel(answerOK)
	f.run(0, "the-first-key", "secret", "set", "acme", "MODEL_KEY")
	for content, verb := range map[string][]string{
		"MODEL_KEY=the-second-key\nOTHER=\"unclosed\n":            {"secret", "import", "acme"},
		"name: acme\nmodel: {provider: echo}\nsoul: \"unclosed\n": {"apply", "-f"},
	} {
		file := writeFile(t, "broken", content)
		f.run(1, "", append(verb, file)...).omits("the-second-key")
		f.wantKey(fake, "the-first-key")
		if after, _ := os.ReadFile(file); string(after) != content {
			t.Errorf("the file became %q", after)
		}
	}
}
