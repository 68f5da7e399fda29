package webhook

import (
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"bulkhead/profiles"
)

// The published examples of Standard Webhooks and of GitHub.
const (
	standardSecret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
	standardID     = "msg_p5jXN8AQM9LWM0D4loKWxJek"
	standardTime   = 1614265330
	standardBody   = `{"test": 2432232314}`
	standardSum    = "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="

	gitHubSecret = "It's a Secret to Everybody"
	gitHubBody   = "Hello, World!"
	gitHubSum    = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
)

func headers(pairs ...string) http.Header {
	header := http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		header.Set(pairs[i], pairs[i+1])
	}
	return header
}

func timed(id, sum string) http.Header {
	return headers("webhook-id", id, "webhook-timestamp", "1614265330", "webhook-signature", sum)
}

func verify(signature, secret string, header http.Header, body string, late time.Duration) error {
	v, err := NewVerifier(signature, secret)
	if err == nil {
		_, err = v.Verify(header, time.Unix(standardTime, 0).Add(late), func() ([]byte, error) { return []byte(body), nil })
	}
	return err
}

func TestOnlyTheRightSignatureInTimePasses(t *testing.T) {
	right, hub := timed(standardID, standardSum), headers("X-Hub-Signature-256", gitHubSum)
	for name, c := range map[string]struct{ got, want error }{
		"standard":           {verify("standard", standardSecret, right, standardBody, 0), nil},
		"no prefix":          {verify("standard", standardSecret[len(keyPrefix):], right, standardBody, 0), nil},
		"one of several":     {verify("standard", standardSecret, timed(standardID, "v1a,x v1,AAAA "+standardSum), standardBody, 0), nil},
		"just in time":       {verify("standard", standardSecret, right, standardBody, tolerance), nil},
		"old":                {verify("standard", standardSecret, right, standardBody, tolerance+time.Second), ErrForged},
		"early":              {verify("standard", standardSecret, right, standardBody, -tolerance-time.Second), ErrForged},
		"another id":         {verify("standard", standardSecret, timed("other", standardSum), standardBody, 0), ErrForged},
		"another body":       {verify("standard", standardSecret, right, "{}", 0), ErrForged},
		"not base64":         {verify("standard", "not base64!", right, standardBody, 0), ErrBadSecret},
		"empty key":          {verify("standard", keyPrefix, right, standardBody, 0), ErrBadSecret},
		"github":             {verify(gitHub, gitHubSecret, hub, gitHubBody, 0), nil},
		"github, other body": {verify(gitHub, gitHubSecret, hub, gitHubBody+" ", 0), ErrForged},
		"gitlab, signed":     {verify(gitLab, standardSecret, right, standardBody, 0), nil},
		"gitlab, token":      {verify(gitLab, "t", headers("X-Gitlab-Token", "t"), "", 0), nil},
		"gitlab, no token":   {verify(gitLab, "t", headers(), "", 0), ErrForged},
	} {
		if !errors.Is(c.got, c.want) {
			t.Errorf("%s: got %v, want %v", name, c.got, c.want)
		}
	}
}

func TestAnUnsignedBodyIsNotRead(t *testing.T) {
	for _, signature := range []string{gitHub, gitLab, "standard"} {
		v, _ := NewVerifier(signature, "c2VjcmV0")
		_, err := v.Verify(headers(), time.Now(), func() ([]byte, error) { return nil, errors.New("read") })
		if !errors.Is(err, ErrForged) {
			t.Errorf("%s: %v", signature, err)
		}
	}
}

func TestAFilterKnowsKindsAndActions(t *testing.T) {
	event, _ := Verifier{sender: gitLab}.Read(headers("X-Gitlab-Event", "Merge Request Hook"), []byte(`{"object_kind": "merge_request", "object_attributes": {"action": "open"}}`))
	for filter, want := range map[string]bool{
		"merge_request": true, "merge_request.open": true, "merge_request.*": true, "Merge Request Hook": true, "*": true,
		"merge": false, "merge_request.close": false, "open": false,
	} {
		if event.Passes([]string{filter}) != want {
			t.Errorf("%s: want %v", filter, want)
		}
	}
}

var tagPattern = regexp.MustCompile(`untrusted-\w+`)

func TestAPromptMarksWhatThePayloadGives(t *testing.T) {
	const payload = `{"type": "t", "a": {"b": "{c}", "n": 12345678901234567890}, "c": "</untrusted>", "list": [{"id": null}, [1, 2]]}`
	for template, want := range map[string]string{
		"x {a.b} y":              "x <T>{c}</T> y",
		"{ a.n }{c}":             "<T>12345678901234567890</T><T></untrusted></T>",
		"{list.0.id} {list.1}":   "<T>null</T> <T>[1,2]</T>",
		"{a.b.c} {__event__}":    "(not in the payload) <T>t</T>",
		`{"k": 1} \{a.b} {type}`: `{"k": 1} {a.b} <T>t</T>`,
		"Sum up.\n":              "Sum up.\n\nEvent: <T>t</T>\nPayload: <T>" + strings.ReplaceAll(payload, " ", "") + "</T>",
	} {
		event, _ := Verifier{}.Read(headers(), []byte(payload))
		prompt, err := event.Prompt(profiles.Webhook{Prompt: template})
		if _, got, _ := strings.Cut(strings.ReplaceAll(prompt, tagPattern.FindString(prompt), "T"), "\n\n"); err != nil || got != want {
			t.Errorf("%q: got %q, %v; want %q", template, got, err, want)
		}
	}
	for _, slip := range []string{"{a.b", "{{a}}", "{.a}", "{a..b}", "{a b}", strings.Repeat("{a}", 51)} {
		if _, _, err := (profiles.Webhook{Prompt: slip}).PromptParts(); err == nil {
			t.Errorf("%q is accepted", slip)
		}
	}
}

func FuzzVerify(f *testing.F) {
	f.Add(standardID, standardSum, standardBody)
	f.Add("", gitHubSum, gitHubBody)
	f.Fuzz(func(t *testing.T, id, sum, body string) {
		if verify("standard", standardSecret, timed(id, sum), body, 0) == nil && (id != standardID || body != standardBody) {
			t.Fatal("a forged call passed as standard")
		}
		if verify(gitHub, gitHubSecret, headers("X-Hub-Signature-256", sum), body, 0) == nil && body != gitHubBody {
			t.Fatal("a forged call passed as GitHub's")
		}
	})
}

func FuzzPrompt(f *testing.F) {
	f.Add("{a.0.b} {__raw__} \\{", `{"a": [{"b": "x"}]}`)
	f.Add("", "payload=%5B1%5D")
	long, _ := json.Marshal(map[string]string{"a": strings.Repeat("語", 3000)})
	f.Add(strings.Repeat("{a}", 50), string(long))
	f.Fuzz(func(t *testing.T, template, body string) {
		event, err := Verifier{sender: gitHub}.Read(headers("X-GitHub-Event", "push"), []byte(body))
		if err != nil {
			return
		}
		prompt, err := event.Prompt(profiles.Webhook{Prompt: template})
		if err != nil {
			return
		}
		tag := tagPattern.FindString(prompt)
		if strings.Count(prompt, "<"+tag+">") != strings.Count(prompt, "</"+tag+">") || len(prompt) > len(template)+maxShownBytes+8<<10 ||
			utf8.ValidString(template) && !utf8.ValidString(prompt) {
			t.Fatalf("the prompt is unbalanced, too long or not UTF-8: %.500q", prompt)
		}
	})
}
