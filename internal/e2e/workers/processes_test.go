package workers

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/kanban"
)

func sleepers(seconds string) (count int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if args, _ := os.ReadFile(path); string(args) == "sleep\x00"+seconds+"\x00" {
			count++
		}
	}
	return count
}

func endsLateWorkers(m *team) {
	if runtime.GOOS != "linux" {
		m.t.Skip("it looks for processes in /proc")
	}
	seconds, gate := fmt.Sprint("120.", rand.Uint32()), make(chan struct{})
	background := e2e.Args{"command": "sleep " + seconds, "background": true}
	m.think(func(r model.Request) model.Answer {
		switch {
		case asks(r, "Earlier attempts"):
			return complete("on time")
		case asks(r, "stall"), isWorker(r) && step(r) == 1:
			hold(r, gate)
			return complete("late")
		}
		return play(r, calls(e2e.Call("terminal", background), e2e.Call("delegate_task", e2e.Args{"goal": order("terminal", background)})))
	})
	doer := m.hire("doer")
	m.needSandbox(doer)
	m.open(nil)
	m.Use(doer, "chat", "terminal", background)
	busy := m.give(doer, "busy")
	e2e.Eventually(m.t, "the chat, the worker and its child each have a process", func() bool { return sleepers(seconds) == 3 })
	m.change(busy, "block", e2e.Args{"reason": "Enough."})
	e2e.Eventually(m.t, "only the chat's process is left", func() bool { return sleepers(seconds) == 1 })
	m.has(m.Use(doer, "chat", "process", e2e.Args{"action": "list"}), "running for")

	m.open(e2e.Args{"max_runtime": "1s", "failure_limit": 100})
	id := m.give(doer, "stall")
	m.until(id, "has run out of time", func(t kanban.Task) bool { return len(t.Runs) > 0 && t.Runs[0].Outcome != "running" })
	m.open(e2e.Args{"failure_limit": 100}) // a second run may have begun under the short limit
	m.until(id, "is done", func(t kanban.Task) bool { return t.Status == kanban.Done })
	close(gate)
	for _, r := range m.model.Requests() {
		m.awaitDropped(r)
	}
	if task := m.task(id); task.Summary != "on time" || task.Runs[0].Outcome != "timed_out" {
		m.t.Errorf("the task is %+v", task)
	}
}

func isWalledIn(m *team) {
	m.think(func(r model.Request) model.Answer {
		return play(r, calls(e2e.Call("terminal", e2e.Args{"command": "mkdir kept; env"}), e2e.Call("terminal", e2e.Args{"command": "rm -rf ./*"}), e2e.Call("terminal", e2e.Args{"command": "ls"})))
	})
	desk, doer := m.hire("desk", "pass_secrets: [ZED_THING]"), m.hire("doer")
	m.needSandbox(doer)
	m.SetSecret(desk, "ZED_THING", "canary-of-the-desk")
	m.open(nil)
	m.settled(madeIn(m.Use(desk, "chat", "kanban_create", e2e.Args{"title": "look around", "assignee": doer})), "completed")
	seen := results(m.request(": look around", 1))
	m.has(seen[0], "PATH=")
	m.lacks(seen[0], "ZED_THING", "canary")
	m.has(seen[1], "nobody attends")
	m.has(seen[2], "kept")
}
