package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/llm"
)

const crewTasks = "/api/v1/boards/crew/tasks"

type boardTask struct {
	ID, Status, Assignee, Reason string
}

func board(t *testing.T, w *world) {
	finish := make(chan struct{})
	fake := model.Start(t, func(req model.Request) model.Answer {
		if req.LastMessage().Role != llm.Tool {
			return model.Answer{Text: "Reading the price lists. " + hostile, Calls: []llm.Call{
				e2e.Call("kanban_attach", e2e.Args{"filename": "prices #1.csv", "content_base64": "cHVtcCw5MDAw"}),
			}}
		}
		return model.Answer{Text: "The sums add up.", Pause: finish, Calls: []llm.Call{e2e.Call("kanban_complete", e2e.Args{"summary": "Pumps **win**. " + hostile})}}
	})
	api := e2e.NewClient(t, w.URL, e2e.AdminToken)
	api.PutProfile("crew-analyst", e2e.ModelAt(fake))
	api.PutProfile("crew-writer", "model: {provider: echo}")
	api.Do(http.MethodPost, e2e.ProfilePath("crew-writer", "pause"), nil).Want(http.StatusOK)
	add := func(task e2e.Args) string {
		return e2e.Decode[boardTask](api.Do(http.MethodPost, crewTasks, task).Want(http.StatusCreated)).ID
	}
	read := func(id string) boardTask { return e2e.Decode[boardTask](api.Do(http.MethodGet, crewTasks+"/"+id, nil)) }

	b := w.open(t, api, "boards")
	b.click("New board")
	b.fill("Name", "crew")
	b.fill("Description", "Research on heating. "+hostile)
	b.click("crew-analyst")
	b.click("crew-writer")
	b.look("board new")
	b.click("Create board")
	b.sees("No tasks yet", hostile)

	// A worker takes a new task, and its run is followed as it goes.
	const compare, report = "Compare heat pumps and gas boilers", "Write the report"
	b.click("New task")
	b.fill("Title", compare)
	b.fill("Details", "Use **this year's** prices.\n\n"+hostile)
	b.fill("Assignee", "crew-analyst")
	b.look("board new task")
	b.click("Create task")
	b.seesCard("running", compare)
	b.until("a count of its files", `document.querySelector(".task-card [aria-label='1 file']")`)
	b.click(compare)
	b.click("Transcript")
	b.sees("Reading the price lists. " + hostile)
	b.fill("Your comment", "Half a thou")
	close(finish)
	b.sees("Pumps win. "+hostile, "The sums add up.", "Completed", "(Ended.)")
	b.press("ght")
	b.click("Comment")
	b.until("the whole comment", `document.querySelector(".comments").innerText.includes("Half a thought")`)
	b.until("the file's content", `(fetch(document.querySelector("aside a[download]").href).then((r) => r.text()).then((text) => window.got = text), window.got === "pump,9000")`)
	b.click("History")
	b.sees("Started a run")
	b.look("board task")
	b.click("Close")
	b.seesCard("done", compare)
	b.until("the focus on the card", `document.activeElement.innerText === `+quote(compare))

	// What is done elsewhere appears by itself.
	reportID := add(e2e.Args{"title": report, "assignee": "crew-writer", "priority": 2})
	hostileID := add(e2e.Args{"title": hostile})
	api.Do(http.MethodPost, crewTasks+"/"+hostileID+"/block", e2e.Args{"reason": "Which region? " + hostile}).Want(http.StatusOK)
	b.seesCard("ready", "crew-writer is paused")
	b.seesCard("blocked", "Which region? "+hostile)

	b.dragCard(report, "running")
	b.sees("A task starts by itself")
	b.dragCard(report, "blocked")
	b.fill("Reason", "No figures yet")
	b.click("Block")
	b.seesCard("blocked", report)
	if got := read(reportID); got.Status != "blocked" || got.Reason != "No figures yet" {
		t.Errorf("after the drag: %+v", got)
	}
	b.until("the focus on the card's menu", `document.activeElement.ariaLabel === "Move `+report+`"`)
	b.press(kb.Enter)
	b.sees("Move task")
	if menu := eval[string](b, frontmost+".innerText"); !strings.Contains(menu, "Unblock") || strings.Contains(menu, "Approve") || strings.Contains(menu, "→ Blocked") {
		t.Errorf("a blocked task is offered:\n%s", menu)
	}
	b.look("board menu")
	b.press(kb.Enter)
	b.fill("Answer", hostile)
	b.click("Unblock")
	b.seesCard("ready", report)

	b.click(report)
	b.click("Add a dependency")
	b.click(hostile)
	b.seesCard("todo", report)
	b.click(hostile)
	b.sees("Needed by")
	b.click("Edit or assign")
	b.fill("Assignee", "crew-writer")
	b.fill("Skills", strings.Repeat("x", 65))
	b.click("Save")
	b.until("a marked field", `document.querySelector("[name=skills][aria-invalid]")`)
	b.fill("Skills", "maps")
	b.click("Save")
	b.seesNoMore("Edit task")
	if got := read(hostileID); got.Assignee != "crew-writer" {
		t.Errorf("after the edit: %+v", got)
	}
	b.look("board blocked task")
	b.click(report)
	b.click("Do not wait for " + hostile)
	b.seesNoMore("It starts when")
	b.seesCard("ready", report)
	b.click("Move")
	b.click("Send to review")
	b.fill("Result", "A first draft")
	b.click("Send to review")
	b.seesCard("review", report)
	b.seesNoMore("Send to review")
	b.click("Close")

	for i := range 35 {
		add(e2e.Args{"title": fmt.Sprint("Call installer ", i)})
	}
	b.seesCard("ready", "35")
	if strings.Contains(b.text(), "installer 34") {
		t.Error("a column is not bounded")
	}
	b.look("board")
	b.click("Show more")
	b.sees("installer 34")
	const readyCards = `document.querySelector("[data-status=ready] .cards")`
	scrolled := eval[float64](b, readyCards+".scrollTop")
	roughID := add(e2e.Args{"title": "A rough idea", "triage": true})
	b.seesCard("triage", "A rough idea")
	if now := eval[float64](b, readyCards+".scrollTop"); now != scrolled || now == 0 || eval[string](b, "document.activeElement.innerText") != "Call installer 30" {
		t.Errorf("an update moved the focus, or the scroll from %v to %v", scrolled, now)
	}
	b.click("Move A rough idea")
	b.click("Archive")
	b.sees("It cannot be taken up again")
	b.click("Archive")
	b.click("Archived")
	b.seesCard("archived", "A rough idea")
	b.click("A rough idea")
	b.click("Delete")
	b.click("Delete for good")
	b.seesNoMore("A rough idea")
	api.Do(http.MethodGet, crewTasks+"/"+roughID, nil).Want(http.StatusNotFound)
	b.fill("Find a task", "REPORT")
	b.seesNoMore("installer")
	b.seesCard("review", report)

	// A new board must not replace one of the same name.
	b.goTo("boards")
	b.sees("Ready 35", "Profiles on a board")
	b.look("boards")
	b.click("New board")
	b.fill("Name", "crew")
	b.click("Create board")
	b.sees("There is a board of that name already")

	// An owner changes tasks, but not the board, and does not read another profile's runs.
	owner, _ := api.Issue("owner", "crew-writer")
	o := w.open(t, owner, "boards/crew/"+reportID)
	o.click("Approve")
	o.fill("Comment", "Good")
	o.click("Approve")
	o.seesCard("done", report)
	o.seesNoMore("Optional.")
	o.click("Close")
	o.click(compare)
	o.sees("Only admins and the owners of crew-analyst")
	if text := o.text(); strings.Contains(text, "Board settings") || strings.Contains(text, "Transcript") {
		t.Errorf("an owner sees:\n%s", text)
	}

	b.goTo("boards/crew")
	b.click("Board settings")
	b.click("Limits")
	b.fill("Longest run", "soon")
	b.click("Save")
	b.until("a marked field", `document.querySelector("[name=max_runtime][aria-invalid]")`)
	b.fill("Longest run", "30m")
	b.click("crew-writer")
	b.click("Save")
	o.sees("or your profile has left it")
}

func (b *tab) seesCard(status, text string) {
	b.t.Helper()
	b.until(quote(text)+" in "+status, fmt.Sprintf(`document.querySelector("[data-status=%s]")?.textContent.toLowerCase().includes(%s)`, status, quote(strings.ToLower(text))))
}

// dragCard takes a card to a column with the mouse.
func (b *tab) dragCard(title, status string) {
	b.t.Helper()
	way := eval[[2][2]float64](b, fmt.Sprintf(`[[...document.querySelectorAll(".task-card")].find((e) => e.innerText.includes(%s)), document.querySelector("[data-status=%s]")]
		.map((e) => e.getBoundingClientRect()).map((box) => [box.x + box.width / 2, box.y + box.height / 2])`, quote(title), status))
	mouse := func(kind input.DispatchMouseEventType, part float64) {
		_, err := chromedp.Call(b.ctx, input.DispatchMouseEvent, input.DispatchMouseEventParams{
			Type: kind, Button: input.MouseButtonLeft, ClickCount: 1, X: way[0][0] + part*(way[1][0]-way[0][0]), Y: way[0][1] + part*(way[1][1]-way[0][1]),
		})
		b.must(err)
	}
	mouse("mousePressed", 0)
	mouse("mouseMoved", 0.1)
	mouse("mouseMoved", 0.5)
	b.until("a drag", `document.querySelector(".board-column.takes")`)
	mouse("mouseMoved", 0.99)
	mouse("mouseMoved", 1)
	mouse("mouseReleased", 1)
}
