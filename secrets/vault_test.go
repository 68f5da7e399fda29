package secrets_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"bulkhead/internal/fault"
	"bulkhead/internal/store/storetest"
	"bulkhead/profiles"
	"bulkhead/secrets"
)

func TestMain(m *testing.M) { os.Exit(storetest.Run(m)) }

type fixture struct {
	*storetest.World
	t           *testing.T
	vault       *secrets.Vault
	master      secrets.Value
	env         map[string]string
	log         bytes.Buffer
	logScrubber secrets.Scrubber
}

func each(t *testing.T, test func(t *testing.T, f *fixture)) {
	storetest.Each(t, func(t *testing.T, url string) {
		f := &fixture{World: storetest.NewWorld(t, url), t: t, master: secrets.NewMasterKey(), env: map[string]string{}}
		f.Must(f.open(f.master))
		test(t, f)
	})
}

func (f *fixture) open(master secrets.Value) (err error) {
	f.vault, err = secrets.Open(f.Ctx, secrets.Options{
		DB: f.DB, MasterKey: master, Getenv: func(name string) string { return f.env[name] }, ServerSecrets: []secrets.Value{f.master},
		LogScrubber: &f.logScrubber, Metrics: f.Options.Metrics, Log: slog.New(slog.NewTextHandler(&f.log, nil)),
	})
	return err
}

func (f *fixture) restart() {
	f.Restart()
	f.Must(f.open(f.master))
}

func (f *fixture) set(ctx context.Context, name, value string) {
	f.t.Helper()
	f.Must(f.vault.Set(ctx, map[string]secrets.Value{name: secrets.NewValue(value)}))
}

func (f *fixture) want(ctx context.Context, name, want string) {
	f.t.Helper()
	if got, err := f.vault.Get(ctx, name); err != nil || got.Reveal() != want {
		f.t.Errorf("%s of %s is %q, %v; want %q", name, profiles.NameIn(ctx), got.Reveal(), err, want)
	}
}

func (f *fixture) wantNotSet(ctx context.Context, name, hint string) {
	f.t.Helper()
	got, err := f.vault.Get(ctx, name)
	if !errors.Is(err, secrets.ErrNotSet) || errors.Is(err, profiles.ErrNoScope) || !strings.Contains(err.Error(), hint) || got.Reveal() != "" {
		f.t.Errorf("%s of %s is %q, %v; want it not set, with %q", name, profiles.NameIn(ctx), got.Reveal(), err, hint)
	}
}

func TestAReadWithNoScopeFailsLoudlyAndNotAsUnset(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.set(f.Profile("default", ""), "KEY", "the only profile's")
		f.env["KEY"] = "the environment's"
		got, err := f.vault.Get(f.Ctx, "KEY")
		if !errors.Is(err, profiles.ErrNoScope) || errors.Is(err, secrets.ErrNotSet) || got.Reveal() != "" {
			t.Errorf("got %q, %v", got.Reveal(), err)
		}
		if counted := testutil.ToFloat64(f.Options.Metrics.UnscopedReads.WithLabelValues("secrets")); counted != 1 || !strings.Contains(f.log.String(), "no profile scope") {
			t.Errorf("counted %v, logged %q", counted, &f.log)
		}
		_, scrubErr := f.vault.Scrubber(f.Ctx)
		_, listErr := f.vault.List(f.Ctx)
		for _, err := range []error{scrubErr, listErr, f.vault.Set(f.Ctx, nil), f.vault.Delete(f.Ctx, "KEY")} {
			if !errors.Is(err, profiles.ErrNoScope) {
				t.Errorf("another method: %v", err)
			}
		}
	})
}

func TestNothingFallsBackToAnotherProfileTheSharedSetOrTheEnvironment(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.set(f.Profile("a", ""), "KEY", "a's")
		f.env["KEY"] = "the environment's"
		f.Must(f.vault.SetShared(f.Ctx, "KEY", secrets.NewValue("shared")))
		f.wantNotSet(f.Profile("b", ""), "KEY", "bulkhead secret set b KEY")
		f.wantNotSet(f.Profile("heir", "extends: a"), "KEY", "profile heir")
	})
}

func TestValuesSurviveARestartExactlyAndRotateAtOnce(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		const odd = " {\"a\":\"b\\n\"}$HOME='\x00\xff\r\n"
		f.set(f.Profile("a", ""), "KEY", odd)
		f.restart()
		a := f.Profile("a", "")
		f.want(a, "KEY", odd)
		f.set(a, "KEY", "rotated")
		f.want(a, "KEY", "rotated")
		f.Must(f.vault.Delete(a, "KEY"))
		f.wantNotSet(a, "KEY", "not set")
		f.restart()
		f.wantNotSet(f.Profile("a", ""), "KEY", "not set")
	})
}

func TestGrantsWinAndAreReadAtEachUse(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		file := filepath.Join(t.TempDir(), "key")
		a := f.Profile("a", fmt.Sprintf("secret_sources: {S: {shared: TEAM}, E: {env: VARIABLE}, F: {file: %q}}", file))
		f.set(a, "S", "stored, and never a fallback")
		f.wantNotSet(a, "S", "TEAM")
		f.wantNotSet(a, "E", "VARIABLE")
		f.wantNotSet(a, "F", file)
		for _, value := range []string{"first", "second"} {
			f.Must(f.vault.SetShared(f.Ctx, "TEAM", secrets.NewValue(value)))
			f.env["VARIABLE"] = value
			f.Must(os.WriteFile(file, []byte("\uFEFF"+value+"\r\n"), 0o600))
			for _, name := range []string{"S", "E", "F"} {
				f.want(a, name, value)
			}
		}
		f.env["VARIABLE"] = "KEY=" + f.master.Reveal()
		f.wantNotSet(a, "E", "the server's own keys")
	})
}

func TestAStoredValueIsScrubbedAgainOnceItsGrantIsGone(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		a := f.Profile("a", "secret_sources: {KEY: {env: VARIABLE}}")
		f.set(a, "KEY", "the-stored-value")
		for _, f.env["VARIABLE"] = range []string{"first-granted", "second-granted"} {
			f.want(a, "KEY", f.env["VARIABLE"])
		}
		f.want(f.Profile("a", ""), "KEY", "the-stored-value")
		if got := f.logScrubber.Scrub("the-stored-value"); got != "[redacted]" {
			t.Errorf("the value in use is shown as %q", got)
		}
	})
}

func TestASealedValueOpensOnlyInItsOwnRow(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		a, b := f.Profile("a", ""), f.Profile("b", "")
		f.set(a, "KEY", "a's key")
		f.set(a, "OTHER", "a's other")
		f.set(b, "KEY", "b's key")
		const ofA = `(SELECT id FROM profiles WHERE name = 'a')`
		f.Exec(`UPDATE secrets SET sealed = (SELECT sealed FROM secrets WHERE name = 'KEY' AND profile_id = ` + ofA + `)`)
		f.Exec(`UPDATE data_keys SET wrapped = (SELECT wrapped FROM data_keys WHERE profile_id = ` + ofA + `)`)
		f.restart()
		a, b = f.Profile("a", ""), f.Profile("b", "")
		f.want(a, "KEY", "a's key")
		f.wantNotSet(a, "OTHER", "damaged")
		f.wantNotSet(b, "KEY", "damaged")
		f.set(b, "KEY", "set again")
		f.restart()
		f.want(f.Profile("b", ""), "KEY", "set again")
	})
}

func TestOnlyTheFirstMasterKeyOpensTheVault(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		other := secrets.NewMasterKey()
		for _, err := range []error{secrets.Verify(f.Ctx, f.DB, other), f.open(other)} {
			if !errors.Is(err, secrets.ErrWrongMasterKey) {
				t.Errorf("with another key: %v", err)
			}
		}
		if err := secrets.Verify(f.Ctx, f.DB, secrets.NewValue("c2hvcnQ=")); err == nil || !strings.Contains(err.Error(), "32 bytes") {
			t.Errorf("with a short key: %v", err)
		}
		f.Must(secrets.Verify(f.Ctx, f.DB, secrets.NewValue(strings.TrimRight(f.master.Reveal(), "=")+"\n")))
	})
}

func TestABadSecretRefusesItsWholeSet(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		a := f.Profile("a", "")
		tooMany := map[string]secrets.Value{}
		for i := range 1000 {
			tooMany[fmt.Sprint("KEY", i)] = secrets.NewValue("value")
		}
		for code, values := range map[string]map[string]secrets.Value{
			"invalid_secret_name": {"sk-pasted-here": secrets.NewValue("value")},
			"empty_secret":        {"KEY": secrets.NewValue(" \n")},
			"secret_too_large":    {"KEY": secrets.NewValue(strings.Repeat("x", 64<<10+1))},
			"too_many_secrets":    tooMany,
		} {
			values["GOOD"] = secrets.NewValue("value")
			if refusal := fault.As(f.vault.Set(a, values)); refusal == nil || refusal.Code != code || strings.Contains(refusal.Message, "sk-pasted") {
				t.Errorf("want %s, got %v", code, refusal)
			}
			f.wantNotSet(a, "GOOD", "not set")
		}
		f.set(a, "KEY", strings.Repeat("x", 64<<10))
	})
}

func TestAProfileScrubsOnlyItsOwnValuesAndTheLogScrubsAll(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		f.env["VARIABLE"] = "granted-and-unread"
		a := f.Profile("a", "secret_sources: {E: {env: VARIABLE}}")
		f.set(a, "KEY", "a-before-rotation")
		f.set(a, "KEY", "a-after-rotation")
		f.set(f.Profile("b", ""), "KEY", "b-own-value")
		scrubber, err := f.vault.Scrubber(a)
		f.Must(err)
		const text = "a-before-rotation a-after-rotation granted-and-unread b-own-value"
		if got := scrubber.Scrub(text + " " + f.master.Reveal()); got != "[redacted] [redacted] [redacted] b-own-value [redacted]" {
			t.Errorf("a's scrubber left %q", got)
		}
		if got := f.logScrubber.Scrub(text); got != "[redacted] [redacted] [redacted] [redacted]" {
			t.Errorf("the log's scrubber left %q", got)
		}
		f.Must(f.Registry.Delete(f.Ctx, "b"))
		if got := f.logScrubber.Scrub("b-own-value"); got != "b-own-value" {
			t.Error("a deleted profile's value is still held")
		}
	})
}

func TestAValueIsRedactedByEveryFormatter(t *testing.T) {
	value := secrets.NewValue("the-canary")
	type holder struct {
		Shown  secrets.Value
		hidden secrets.Value
	}
	var out bytes.Buffer
	for _, subject := range []any{value, &value, holder{value, value}, map[string]secrets.Value{"key": value}} {
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d"} {
			fmt.Fprintf(&out, verb+"\n", subject)
		}
		if err := json.NewEncoder(&out).Encode(subject); err != nil {
			t.Fatal(err)
		}
		slog.New(slog.NewJSONHandler(&out, nil)).Info("json", "subject", subject)
		slog.New(slog.NewTextHandler(&out, nil)).Info("text", "subject", subject)
	}
	for line := range strings.Lines(out.String()) {
		if !strings.Contains(line, "[redacted]") || strings.Contains(line, "canary") || strings.Contains(line, fmt.Sprintf("%x", "canary")) {
			t.Errorf("printed %q", line)
		}
	}
}
