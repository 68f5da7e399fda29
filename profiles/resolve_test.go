package profiles

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestDefaults(t *testing.T) {
	got := mustResolve(t, "name: a\nmodel: {provider: openai, name: m}\nchannels: {telegram: {}, slack: {}}")
	want := &Settings{
		Name: "a", Timezone: "UTC", MaxSteps: 90, Approvals: "ask", Sandbox: "auto",
		Model: Model{
			Provider: "openai", Name: "m", BaseURL: "https://api.openai.com/v1", APIKeySecret: "OPENAI_API_KEY",
			ContextWindow: 128000, Timeout: Duration(2 * time.Minute), Images: true,
		},
		Toolsets: []string{"terminal", "file", "web", "memory", "session_search", "skills", "delegation", "cronjob", "kanban"},
		Browser:  Browser{Provider: "local", IdleTimeout: Duration(2 * time.Minute), Timeout: Duration(30 * time.Second), MaxSessions: 4},
		Curator: Curator{
			Interval: Duration(7 * day), MinIdle: Duration(2 * time.Hour),
			StaleAfter: Duration(30 * day), ArchiveAfter: Duration(90 * day), Review: "propose", Learn: true, LearnAfter: 10,
		},
		Limits: Limits{
			ParallelTurns: 64, Queued: 10000, QueuedPerSession: 500, Sessions: 100000,
			ParallelTasks: 8, Jobs: 1000, JobsPerPerson: 20, WorkspaceMB: 1024, AttachmentsMB: 1024,
		},
		MaxRepeats: 5, ApprovalTimeout: Duration(5 * time.Minute),
		People:     People{Members: Allowance{Toolsets: []string{"web", "memory", "session_search", "skills", "file", "cronjob"}}},
		Terminal:   Terminal{Timeout: Duration(3 * time.Minute), MaxTimeout: Duration(30 * time.Minute), MaxBackground: 16, MaxProcesses: 512, MaxMemoryMB: 4096},
		Delegation: Delegation{MaxDepth: 2, MaxChildren: 8, MaxRunning: 32, Timeout: Duration(30 * time.Minute)},
		Channels: Channels{
			Telegram: &Telegram{
				TokenSecret: "TELEGRAM_BOT_TOKEN", Mode: "poll", APIURL: "https://api.telegram.org",
				Pace: true, Audience: Audience{RequireMention: true, Strangers: "pair", MaxBotHops: 3, Streaming: true, Busy: "queue"},
			},
			Slack: &Slack{
				TokenSecret: "SLACK_BOT_TOKEN", SigningSecret: "SLACK_SIGNING_SECRET", APIURL: "https://slack.com/api/",
				Pace: true, Audience: Audience{RequireMention: true, Strangers: "pair", MaxBotHops: 3, Streaming: true, Busy: "queue"},
			},
		},
		location: time.UTC,
		inactive: []string{},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestPresetsYieldToTheDocument(t *testing.T) {
	for model, want := range map[string]string{
		"{provider: echo}":            " ",
		"{provider: ollama, name: m}": "http://127.0.0.1:11434/v1 ",
		"{provider: openai-compatible, name: m, base_url: 'http://h/v1/'}": "http://h/v1 ",
		"{provider: anthropic, name: m, base_url: 'http://h'}":             "http://h ANTHROPIC_API_KEY",
		"{provider: deepseek, name: m, api_key_secret: K}":                 "https://api.deepseek.com/v1 K",
		"{provider: openai, name: m, api_key_secret: ''}":                  "https://api.openai.com/v1 ",
	} {
		m := mustResolve(t, "name: a\nmodel: "+model).Model
		if got := m.BaseURL + " " + m.APIKeySecret; got != want {
			t.Errorf("%s: got %q, want %q", model, got, want)
		}
	}
}

const templateFamily = `
---
name: mid
extends: base
template: true
limits: {queued: 7}
model: {name: newer}
---
name: base
template: true
description: Shared
soul: Be brief.
timezone: Asia/Tokyo
model: {provider: openai, name: old, api_key_secret: TEAM, base_url: "http://proxy/v1"}
toolsets: [memory, web]
limits: {queued: 1, sessions: 2}
pass_secrets: [TEAM]
secret_sources: {TEAM: {shared: TEAM}}
channels: {telegram: {owners: [1]}}
`

func TestExtendsPassesOnSettingsOnly(t *testing.T) {
	s := mustResolve(t, "name: a\nextends: mid\ntoolsets: []"+templateFamily)
	if s.Name != "a" || s.Extends != "mid" || s.Template || s.Description != "" ||
		s.PassSecrets != nil || s.SecretSources != nil || s.Channels.Telegram != nil {
		t.Errorf("identity or access was inherited: %+v", s)
	}
	if s.Soul != "Be brief." || s.Location().String() != "Asia/Tokyo" || len(s.Toolsets) != 0 ||
		s.Limits.Queued != 7 || s.Limits.Sessions != 2 || s.Model.Name != "newer" || s.Model.APIKeySecret != "TEAM" {
		t.Errorf("settings were not inherited: %+v", s)
	}
}

func TestAnotherProviderInheritsNoModel(t *testing.T) {
	m := mustResolve(t, "name: a\nextends: mid\nmodel: {provider: anthropic, name: c}"+templateFamily).Model
	if m.APIKeySecret != "ANTHROPIC_API_KEY" || m.BaseURL != "https://api.anthropic.com/v1" {
		t.Errorf("got %+v", m)
	}
	if m = mustResolve(t, "name: a\nextends: mid\nmodel: {provider: openai}"+templateFamily).Model; m.APIKeySecret != "TEAM" {
		t.Errorf("the same provider lost its key: %+v", m)
	}
}

func TestResolveLeavesTemplatesUnchanged(t *testing.T) {
	doc, lookup, _ := parseText("name: a\nextends: base\nlimits: {queued: 9}\nmodel: {provider: echo}" + templateFamily)
	before := string(lookup("base").encode())
	if _, problems := resolve(doc, lookup); problems != nil {
		t.Fatal(problems)
	}
	if after := string(lookup("base").encode()); after != before {
		t.Errorf("%s became %s", before, after)
	}
}

func TestBrokenChains(t *testing.T) {
	chain := func(ancestors int) string {
		var text strings.Builder
		for i := range ancestors {
			fmt.Fprintf(&text, "name: p%d\nextends: p%d\n---\n", i, i+1)
		}
		return text.String() + fmt.Sprintf("name: p%d\nmodel: {provider: echo}", ancestors)
	}
	mustResolve(t, chain(8))
	for text, want := range map[string]string{
		chain(9):              "line 2: extends: the chain is over the limit of 8 templates",
		"name: a\nextends: b": `line 2: extends: there is no profile or template named "b"`,
		"name: a\nextends: a": "makes a cycle: a -> a",
		"name: a":             "line 1: model: is required",
		"name: a\nmodel:":     "line 2: model.provider: is required",
		"name: a\nextends: b\n---\nname: b\nextends: a":     "makes a cycle: a -> b -> a",
		"name: a\nextends: b\n---\nname: b\nextends: c":     `named "c", which "b" extends`,
		"name: a\nextends: b\n---\nname: b\ntemplate: true": "model: is required",
	} {
		if _, problems := resolveText(text); !strings.Contains(problems.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, problems, want)
		}
	}
}

func TestExplainNamesEachSource(t *testing.T) {
	doc, lookup, _ := parseText("name: a\nextends: mid\nfallbacks: [{provider: echo}]\nchannels: {telegram: {pace: no}}" + templateFamily)
	var got []string
	for _, v := range explain(doc, lookup) {
		got = append(got, fmt.Sprintf("%s=%v %s", v.Path, v.Value, v.Source))
	}
	rest := got
	for _, want := range []string{
		"name=a a", "soul=Be brief. base", "model.provider=openai base", "model.name=newer mid", "model.timeout=2m default",
		"fallbacks[0].provider=echo a", "fallbacks[0].context_window=128000 default", "toolsets=[memory web] base",
		"limits.queued=7 mid", "limits.sessions=2 base", "channels.telegram.pace=false a", "channels.telegram.require_mention=true default",
	} {
		i := slices.Index(rest, want)
		if i < 0 {
			t.Fatalf("%q is missing or out of order in %q", want, got)
		}
		rest = rest[i:]
	}
	if all := strings.Join(got, "\n"); strings.Contains(all, "owners") || strings.Contains(all, "description") {
		t.Errorf("shows what is not inherited:\n%s", all)
	}
}

func TestInactive(t *testing.T) {
	for text, want := range map[string]string{
		echoHead: "",
		echoHead + "toolsets: [memory]\nchannels: {telegram: {}}\nsecret_sources: {A: {env: B}}": "",
		"name: a\nextends: mid" + templateFamily:                                                 "",
		"name: t\ntemplate: true\nchannels: {telegram: {}}\nsecret_sources: {A: {env: B}}":       "secret_sources channels",
		everyKey + "---\nname: base":                                                             "",
	} {
		if got := strings.Join(mustResolve(t, text).Inactive(), " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestFallbackWithoutAPriceCountsAgainstADollarCap(t *testing.T) {
	s := mustResolve(t, "name: a\nmodel: {provider: echo, price: {input: 3}}\nbudget: {daily_usd: 1}\nfallbacks: [{provider: echo}, {provider: echo, price: {input: 0}}]")
	if unpriced, free := s.Fallbacks[0].Price.Input, s.Fallbacks[1].Price.Input; unpriced != 3 || free != 0 {
		t.Errorf("the fallbacks cost %v and %v, want 3 and 0", unpriced, free)
	}
}
