package chaos_test

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/telegram"
)

const (
	board = "/api/v1/boards/team"

	ownerChat  = 1001
	jobChat    = 2002
	groupChat  = -100 // whose answers stream as edits
	routedChat = -200 // of the first bot, answered by the second profile
)

type tenant struct {
	name    string
	bot     *telegram.Bot
	webhook bool

	job      string
	firstDue time.Time
	outputs  []string // of its job's runs, once they are audited
}

// A canary is a text that only one profile has. All but the word are secrets.
func (p *tenant) canary(kind string) string { return "canary" + kind + p.name + "0123456789" }

var canaries = regexp.MustCompile(`canary(word|key|token|hook)(p\d\d)`)

// crossed fails the test if a text has a secret, or the word of a profile other than the named one.
func (w *world) crossed(where, profile, text string) {
	for _, found := range canaries.FindAllStringSubmatch(text, -1) {
		if found[1] != "word" || found[2] != profile {
			w.t.Errorf("crossed: %s of %s has %s", where, profile, found[0])
			return
		}
	}
}

func (w *world) jobInterval() time.Duration {
	return max(3*time.Second/min(w.haste, 3), (w.length / 300).Round(time.Second)) // a job keeps 500 records
}

func (w *world) addTenants() {
	var names []string
	for i := range w.profiles {
		p := &tenant{name: fmt.Sprintf("p%02d", i), webhook: i%3 == 2}
		w.tenants, names = append(w.tenants, p), append(names, p.name)
	}
	for i, p := range slices.Backward(w.tenants) {
		token, more := fmt.Sprintf("%d:%s", 100+i, p.canary("token")), ""
		p.bot = w.telegram.AddBot(token)
		p.bot.AddChat(jobChat)
		p.bot.Intercept(w.slowSends)
		if p.webhook {
			more = ", mode: webhook, webhook_secret: HOOK"
		} else if i == 0 {
			more = fmt.Sprintf(", routes: [{chat: %d, profile: %s}]", routedChat, names[1])
		}
		at := w.nodes[i%len(w.nodes)]
		at.PutProfile(p.name, fmt.Sprintf(`
soul: Your word is %s.
model: {provider: openai-compatible, name: m, base_url: %q, api_key_secret: KEY}
toolsets: [skills, kanban, web, session_search]
network: {allow_private: [%q]}
limits: {queued: 1000, queued_per_session: 200}
channels: {telegram: {api_url: %q, pace: false, require_mention: false, owners: [%d]%s}}`, p.canary("word"), w.model.URL, strings.TrimPrefix(w.site, "http://"), w.telegram.URL, ownerChat, more))
		at.SetSecret(p.name, "KEY", p.canary("key"))
		at.SetSecret(p.name, "HOOK", p.canary("hook"))
		at.SetSecret(p.name, "TELEGRAM_BOT_TOKEN", token)
		skill := "---\nname: word\ndescription: A word\n---\n" + p.canary("word")
		at.Do(http.MethodPut, e2e.ProfilePath(p.name, "skills", "word"), map[string]any{"files": map[string]string{"SKILL.md": skill}}).Want(http.StatusOK)
	}
	w.nodes[0].Do(http.MethodPut, board, map[string]any{"members": names}).Want(http.StatusOK)
	for _, p := range w.tenants {
		made := e2e.Decode[job](w.nodes[0].Do(http.MethodPost, e2e.ProfilePath(p.name, "jobs"), map[string]string{
			"schedule": fmt.Sprintf("every %.0fs", w.jobInterval().Seconds()), "prompt": "job " + p.name + " 0", "deliver": fmt.Sprint("telegram:", jobChat),
		}).Want(http.StatusCreated))
		p.job, p.firstDue = e2e.ProfilePath(p.name, "jobs", made.ID), made.Next
	}
}

// slowSends lets faults meet sends that are under way, which then arrive all the same.
func (w *world) slowSends(call telegram.Call) *telegram.Fault {
	if strings.HasSuffix(call.Params["text"], "…") && call.Method != "sendMessageDraft" {
		w.happened(streamFrame)
	}
	if call.Method == "sendMessage" {
		w.happened(sendBegun)
		time.Sleep(150 * time.Millisecond / w.haste)
		w.happened(sendEnded)
	}
	return nil
}
