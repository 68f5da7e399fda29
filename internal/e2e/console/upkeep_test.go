package console_test

import (
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/llm"
)

// upkept is a profile, and its owner's tab.
type upkept struct {
	*tab
	owner   *e2e.Client
	model   *model.Server
	refuses atomic.Bool // the model does
}

const upkeptName = "upkeep"

func upkeep(t *testing.T, w *world) {
	admin, u := e2e.NewClient(t, w.URL, w.Token), &upkept{}
	u.model = model.Start(t, u.answer)
	admin.PutProfile(upkeptName, "timezone: Europe/Berlin\nmodel: {provider: openai-compatible, name: test, api_key_secret: KEY, base_url: "+u.model.URL+"}")
	admin.SetSecret(upkeptName, "KEY", "the-upkeep-key")
	u.owner, _ = admin.Issue("owner", upkeptName)
	u.tab = w.open(t, u.owner, "p/upkeep/jobs")
	u.keepsJobs()
	u.keepsSkills()
	u.decidesOnProposals()
	u.keepsNotes()

	member, _ := admin.Issue("chat", upkeptName)
	b := w.open(t, member, "p/upkeep/jobs")
	b.click("New job")
	b.fill("Prompt", "Remind me to stretch")
	b.fill("Schedule", "every 1m")
	b.click("Create")
	(&upkept{tab: b}).refusedAt("schedule", "more often")
	if strings.Contains(b.text(), "Send the reply to") {
		t.Error("a member is offered other chats")
	}
}

func (u *upkept) answer(r model.Request) model.Answer {
	switch {
	case u.refuses.Load():
		return model.Answer{Status: http.StatusUnauthorized, Body: `{"error": {"message": "this key has been revoked"}}`}
	case !strings.Contains(r.System, "the curator of"):
		return e2e.Obey(r)
	case r.LastMessage().Role == llm.Tool:
		return model.Answer{Text: "Both skills are about **tea**, so one is enough. " + hostile}
	}
	return model.Answer{Calls: []llm.Call{
		e2e.Call("skill_view", e2e.Args{"name": "tea"}),
		e2e.Call("skill_view", e2e.Args{"name": "sencha"}),
		e2e.Call("skill_manage", e2e.Args{"action": "patch", "name": "tea", "old_string": "-- Boil the water.", "new_string": "++ Heat the water to 80 °C.\n" + hostile}),
		e2e.Call("skill_manage", e2e.Args{"action": "delete", "name": "sencha", "absorbed_into": "tea"}),
	}}
}

func (u *upkept) api(method string, body any, rest ...string) e2e.Response {
	u.t.Helper()
	return u.owner.Do(method, e2e.ProfilePath(upkeptName, rest...), body)
}

func (u *upkept) refusedAt(name, text string) {
	u.t.Helper()
	u.until("an error at "+name, `document.querySelector("[aria-invalid][name=`+name+`]")?.closest(".field").innerText.includes(`+quote(text)+`)`)
}

// submit presses a dialog's button, and waits for the dialog to go.
func (u *upkept) submit(label string) {
	u.t.Helper()
	u.until("a dialog", `document.querySelector("dialog[open]")`)
	u.click(label)
	u.until("an end of the dialog", `!document.querySelector("dialog")`)
}

func (u *upkept) keepsJobs() {
	u.sees("No jobs yet")
	u.click("New job")
	u.fill("Name", "Morning digest")
	u.fill("Prompt", "Sum up the **news**. "+hostile)
	u.fill("Schedule", "whenever")
	u.click("Create")
	u.refusedAt("schedule", "whenever")
	u.fill("Schedule", "every weekday at 9am")
	u.sees("Next runs, in Europe/Berlin time")
	u.until("three mornings", `[...document.querySelectorAll("dialog time")].filter((e) => e.innerText.endsWith("09:00")).length === 3`)
	u.look("job form")
	u.click("More options")
	u.fill("Time limit", "soon")
	u.click("Create")
	u.refusedAt("timeout", "must be a duration")
	u.fill("Time limit", "10m")
	u.fill("Send the reply to", "Another chat")
	u.fill("Chat", "telegram:1001")
	u.click("Create")
	u.refusedAt("chat", "no telegram bot")
	u.fill("Send the reply to", "Only this job’s history")
	u.submit("Create")

	u.click("Pause")
	u.until("the focus on Resume", `document.activeElement.innerText === "Resume"`)
	u.api("GET", nil, "jobs", "Morning%20digest").Want(200, `"state":"paused"`, `"timeout":"10m"`)
	u.press(kb.Enter)
	u.sees("Active")
	u.click("Run now")
	u.sees("Succeeded")
	u.api("POST", e2e.Args{"name": hostile[:60], "schedule": "in 2h", "prompt": "Call the bank"}, "jobs").Want(201)
	u.click("Morning digest")
	u.sees("echo: ", "Europe/Berlin")
	u.click("Transcript")
	u.until("the run's transcript", `document.querySelector("dialog")?.innerText.includes("echo: ")`)
	u.submit("Close")
	u.refuses.Store(true)
	u.click("Run now")
	u.sees("Failed", "this key has been revoked")
	u.refuses.Store(false)
	u.look("job")
	u.click("Edit")
	u.fill("Schedule", "daily at noon")
	u.submit("Save")
	u.sees("12:00")
	u.api("GET", nil, "jobs", "Morning%20digest").Want(200, `"schedule":"daily at noon"`, `"timeout":"10m"`)
	u.click("All jobs")
	u.sees(hostile[:60], "Prompts that run")
	u.look("jobs")
	u.click("Morning digest")
	u.click("Delete")
	u.submit("Delete")
	u.api("GET", nil, "jobs", "Morning%20digest").Want(404)
}

type storedSkill struct {
	State       string
	Files       map[string]string
	BinaryFiles map[string][]byte `json:"binary_files"`
	Modes       map[string]string
}

func (u *upkept) skill(name string) storedSkill {
	return e2e.Decode[storedSkill](u.api("GET", nil, "skills", name).Want(200))
}

func (u *upkept) skillIs(name string, want storedSkill) {
	u.t.Helper()
	if got := u.skill(name); !reflect.DeepEqual(got, want) {
		u.t.Errorf("the skill %s is %+v, want %+v", name, got, want)
	}
}

func (u *upkept) keepsSkills() {
	const head = "---\nname: tea\ndescription: Brew a pot of tea. Use when someone asks for one.\n---\n"
	files := map[string]string{"SKILL.md": head + "# Brewing\nBoil.\n", "scripts/timer.sh": "sleep 180 # " + hostile}
	put := func() {
		u.api("PUT", e2e.Args{"origin": "agent", "files": files, "binary_files": e2e.Args{"pot.png": []byte{0x89, 0xff, 0}}, "modes": e2e.Args{"scripts/timer.sh": "0750"}}, "skills", "tea").Want(200)
	}
	put()
	u.goTo("p/upkeep/skills")
	u.click("New skill")
	u.fill("Name", "tea")
	u.fill("Description", "Green: steamed #1 "+hostile)
	u.fill("Instructions", "Use water at **80 °C**.")
	u.click("Create")
	u.refusedAt("name", "already")
	u.fill("Name", "sencha")
	u.submit("Create")
	u.sees("Green: steamed #1 "+hostile, "Use water at 80 °C.")
	u.click("Hand to the curator")
	u.submit("Hand over")
	u.click("Archive")
	u.submit("Archive")
	u.sees("Archived")
	u.click("Restore")
	u.click("Pin")
	u.click("Unpin")
	u.sees("The pin is off.")
	u.click("All skills")
	u.sees("Brew a pot")
	u.look("skills")

	u.click("tea")
	u.click("Edit")
	files["SKILL.md"], files["late.md"] = head+"Changed meanwhile.\n", "Added meanwhile."
	put()
	want := u.skill("tea")
	u.fill("Text", "No front matter")
	u.click("Save")
	u.refusedAt("text", "changed while you were editing")
	u.click("Save")
	u.refusedAt("text", "---")
	want.Files["SKILL.md"] = head + "# Brewing\n\nWarm the pot.\n-- Boil the water.\nWait three minutes.\n"
	u.fill("Text", want.Files["SKILL.md"])
	u.submit("Save")
	u.skillIs("tea", want)
	u.click("scripts/timer.sh Executable")
	u.sees("sleep 180 # "+hostile, "Warm the pot.")
	u.look("skill")
	u.click("Remove the file")
	u.submit("Remove")
	u.click("Add a file")
	u.fill("Path", "pour.sh")
	u.fill("Text", "#!/bin/sh\n")
	u.submit("Save")
	if now := u.skill("tea"); now.Modes["pour.sh"] != "0755" || now.Files["scripts/timer.sh"] != "" || len(now.BinaryFiles) != 1 {
		u.t.Errorf("after one file was removed and one added, the skill is %+v", now)
	}
	u.click("Version 3")
	u.sees("This is version 3.", "scripts/timer.sh")
	eval[bool](u.tab, `([...document.querySelectorAll("tr")].find((e) => e.innerText.includes("Version 3")).querySelector("button").click(), true)`)
	u.sees("Version 6")
	u.skillIs("tea", want)
}

func (u *upkept) decidesOnProposals() {
	tea, sencha := u.skill("tea"), u.skill("sencha")
	u.goTo("p/upkeep/curator")
	u.sees("No reports yet", "Skills in its care: 2 of 2")
	u.click("Review now")
	u.sees("Waiting for you", "Merge sencha into tea", "Both skills are about tea")
	for tag, line := range map[string]string{"del": "−-- Boil the water.", "ins": "+++ Heat the water to 80 °C."} {
		u.until("the line "+line, `[...document.querySelectorAll(".diff `+tag+`")].some((e) => e.textContent === `+quote(line)+`)`)
	}
	u.look("curator")
	u.skillIs("tea", tea)
	u.click("Accept")
	u.sees("Applied")
	u.api("GET", nil, "skills", "tea").Want(200, "Heat the water")
	u.api("GET", nil, "skills", "sencha").Want(200, `"state":"archived"`)
	u.owner.Use(upkeptName, "later", "skill_manage", e2e.Args{"action": "write_file", "name": "tea", "file_path": "later.md", "file_content": "Later work."})
	u.click("Undo")
	u.submit("Undo anyway")
	u.sees("Undone")
	u.skillIs("tea", tea)
	u.skillIs("sencha", sencha)

	u.click("Review now")
	u.click("Reject")
	u.sees("Rejected")
	u.skillIs("tea", tea)
	u.click("Review now")
	u.click("Accept only sencha")
	u.sees("they go together")
	u.api("GET", nil, "skills", "tea").Want(200, "Heat the water")
	u.click("Undo")
	u.sees("back as they were")
	u.refuses.Store(true)
	u.click("Review now")
	u.sees("Failed", "this key has been revoked")
	u.refuses.Store(false)
	u.look("curator failed")
}

func (u *upkept) keepsNotes() {
	prompt := func() string {
		u.owner.Ask(upkeptName, "notes", "hello")
		requests := u.model.Requests()
		return requests[len(requests)-1].System
	}
	u.owner.Use(upkeptName, "notes", "memory", e2e.Args{"action": "add", "target": "memory", "content": "The shop opens at nine."})
	u.owner.Use(upkeptName, "notes", "memory", e2e.Args{"action": "add", "target": "user", "content": hostile})
	u.goTo("p/upkeep/memory")
	u.sees("The shop opens at nine.", "23 of 8,000 characters", "About you", hostile)
	u.click("Edit")
	u.fill("Note", strings.Repeat("long ", 1700))
	u.click("Save")
	u.refusedAt("content", "the limit is 8000")
	u.fill("Note", "The shop opens at ten.")
	u.submit("Save")
	u.until("the focus back on Edit", `document.activeElement.innerText === "Edit"`)
	u.click("Add a note")
	u.fill("Note", "Orders over 50 euros ship free.")
	u.submit("Add")
	u.look("memory")
	if got := prompt(); !strings.Contains(got, "- The shop opens at ten.\n- Orders over 50 euros ship free.") {
		u.t.Errorf("the model did not get the edited notes:\n%s", got)
	}
	u.click("Delete the note")
	u.submit("Delete")
	if got := prompt(); strings.Contains(got, "The shop opens") || !strings.Contains(got, "ship free") {
		u.t.Errorf("the model did not get just the note that is left:\n%s", got)
	}
}
