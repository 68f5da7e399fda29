package console_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
	"bulkhead/internal/llm"
)

func overview(t *testing.T, w *world) {
	const token = "7002:the-shops-bot-token"
	fake := model.Start(t, func(model.Request) model.Answer {
		return model.Answer{Text: "Done.", Usage: llm.Usage{Input: 1400, Output: 100}}
	})
	platform := telegram.Start(t)
	platform.AddBot(token)
	w.PutProfile("glance-shop", e2e.ModelAt(fake)+e2e.Midday()+"toolsets: []\nbudget: {daily_tokens: 10000}\nchannels: {telegram: {owners: [1], api_url: "+platform.URL+"}}")
	w.SetSecret("glance-shop", "TELEGRAM_BOT_TOKEN", token)
	w.PutProfile("glance-zed", "toolsets: []\nmodel: {provider: openai-compatible, api_key_secret: ZED_KEY, base_url: "+fake.URL+", name: "+quote(hostile)+"}")
	for range 3 {
		w.Ask("glance-shop", "talk", "hello")
	}

	viewer, _ := w.Issue("viewer", "")
	b := w.open(t, viewer, "overview")
	b.fill("Search the profiles", "GLANCE-")
	b.sees("4.5K of 10K tokens today", "ZED_KEY", hostile)
	b.until("the troubled one first", `document.querySelector(".profile-rows a").innerText === "glance-zed"`)
	b.look("overview")
	eval[bool](b, `(document.querySelector(".profile-rows a").focus(), true)`)
	w.Do(http.MethodPost, e2e.ProfilePath("glance-shop", "pause"), nil).Want(http.StatusOK)
	b.until("a refresh", `document.querySelector(".profile-rows").innerText.includes("Paused")`)
	b.press(kb.Enter)
	b.sees("It cannot answer until", "Open the secrets")
	b.look("health in trouble")
	if text := b.text(); strings.Contains(text, "Test now") || strings.Contains(text, "Pause") || strings.Contains(text, "Connect a bot") {
		t.Errorf("a viewer sees:\n%s", text)
	}

	b = w.open(t, w.Client, "p/glance-shop/health")
	b.click("Resume")
	b.sees("Healthy", "Connected", "3 in 14 days", "4.5K in 14 days")
	b.look("health")
	b.click("Test now")
	b.sees("The test passed")
	platform.Revoke(token)
	b.click("Test now")
	b.sees("The test found trouble in 1 of 2 parts")
	b.look("health tested")

	owner, _ := w.Issue("owner", "glance-shop")
	b = w.open(t, owner, "p/glance-shop")
	b.sees("Test now", "3 in 14 days")
	if text := b.text(); strings.Contains(text, "Pause") || strings.Contains(text, "Manage") {
		t.Errorf("an owner sees:\n%s", text)
	}
}

func TestActivityCountsTurnsAndNotModelCalls(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		fake, config := model.Start(t, e2e.Obey), filepath.Join(t.TempDir(), "profiles.yaml")
		if err := os.WriteFile(config, []byte("name: filed\nmodel: {provider: echo}\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		s.Args = append(s.Args, "--config", config)
		s.Start().PutProfile("acme", e2e.ModelAt(fake))
		s.Use("acme", "talk", "skills_list", nil)
		s.Use("acme", "talk", "skills_list", nil)
		s.Do(http.MethodPost, e2e.ProfilePath("acme", "check")+"?part=model", nil).Want(http.StatusOK)
		s.Ask("filed", "talk", "hello")
		for route, want := range map[string]int{e2e.ProfilePath("acme", "activity"): 2, "/api/v1/activity": 3} {
			days, turns := e2e.Items[struct{ Turns int }](s.Do(http.MethodGet, route+"?days=3", nil).Want(http.StatusOK)), 0
			for _, day := range days {
				turns += day.Turns
			}
			if len(days) != 3 || turns != want {
				t.Errorf("%s has %v, want 3 days with %d turns", route, days, want)
			}
		}
		if calls := len(fake.Requests()); calls != 5 {
			t.Errorf("the model had %d calls", calls)
		}
		s.Do(http.MethodPut, e2e.ProfilePath("filed", "bots", "telegram"), "{}").WantProblem(http.StatusConflict, "profile_managed")
	})
}

func BenchmarkOverviewOfAThousandProfiles(b *testing.B) {
	s := e2e.New(b, "").Start()
	var file strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&file, "---\nname: p%d\nmodel: {provider: echo}\nbudget: {daily_tokens: 1000000}\n", i)
	}
	s.Do(http.MethodPost, "/api/v1/apply", file.String()).Want(http.StatusOK)
	for b.Loop() {
		s.Do(http.MethodGet, "/api/v1/overview", nil).Want(http.StatusOK, `"p999"`)
	}
}
