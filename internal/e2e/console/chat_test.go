package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/llm"
)

func chat(t *testing.T, w *world) {
	for name, test := range map[string]func(*testing.T, *world){
		"an approval outlasts a reload":           chatApproval,
		"a lost connection loses nothing":         chatReconnect,
		"files, drafts and hostile text":          chatFiles,
		"long and other people's chats are found": chatHistory,
		"markdown": markdownReader,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, w)
		})
	}
}

func (b *tab) say(text string) {
	b.t.Helper()
	b.fill("Message", text)
	// One event, as from a keyboard. Press sends the character apart, which no page can then refuse.
	_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "Enter", Text: "\r"})
	b.must(err)
	b.hasDraft("")
}

func (b *tab) reload() {
	b.t.Helper()
	eval[bool](b, `(window.stale = true, setTimeout(() => location.reload()), true)`)
	b.until("a fresh start", `!window.stale`)
}

func (b *tab) hasDraft(text string) {
	b.t.Helper()
	b.until("the draft "+quote(text), `document.querySelector("textarea")?.value === `+quote(text))
}

// hasEntries waits until the conversation is exactly these texts.
func (b *tab) hasEntries(texts ...string) {
	b.t.Helper()
	b.until(fmt.Sprintf("just %q", texts), `[...document.querySelectorAll(".scroller :is(.entry, .chat-column > .markdown:not([hidden]))")]
		.map((e) => e.innerText.trim()).join("|") === `+quote(strings.Join(texts, "|")))
}

func chatApproval(t *testing.T, w *world) {
	const findings = "Old exports take most of it:\n\n| Folder | Files | Size |\n| --- | --: | --: |\n| `exports/2025` | 1,204 | 8.1 GB |\n| `invoices` | 312 | 640 MB |\n\n" +
		"Last year's can be **made again from the orders**, so I'll remove them."
	fake := model.Start(t, func(req model.Request) model.Answer {
		run := func(text, command string) model.Answer {
			return model.Answer{Text: text, Calls: []llm.Call{e2e.Call("terminal", e2e.Args{"command": command})}}
		}
		switch {
		case strings.Contains(req.LastUser(), "disguised") && req.LastMessage().Role != llm.Tool:
			return run("", "rm -r a\u202eb '"+hostile+"'")
		case !strings.Contains(req.LastUser(), "disk"):
			return model.Answer{Text: "Noted."}
		case len(req.Messages) == 1:
			return run("", "du -sh * | sort -rh")
		case len(req.Messages) == 3:
			return run(findings, "rm -r exports/2025")
		}
		return model.Answer{Text: "They are gone."}
	})
	w.PutProfile("bookshop", e2e.ModelAt(fake))
	for i, text := range []string{"Draft the spring newsletter", "Which orders are still unpaid?", "Summarise this week's reviews"} {
		w.Ask("bookshop", fmt.Sprint(i), text)
	}
	b := w.open(t, w.Client, "p/bookshop/chat")
	b.sees("Chat with bookshop", "Connect a bot", "Which orders")
	b.look("chat new")
	b.say("The disk is nearly full. Can you free some space?")
	b.sees("Run this command?")
	b.reload()
	b.sees("Run this command?", "rm -r exports/2025", "8.1 GB")
	b.look("chat approval")
	b.click("Allow once")
	b.sees("They are gone.", "Allowed once")
	b.until("the focus on the approval", `document.activeElement.matches(".approval")`)
	b.seesNoMore("For this chat")

	b.click("New chat")
	b.say("Run something disguised")
	b.sees("rm -r a‹U+202E›b '" + hostile)
	b.click("Stop")
	b.sees("Cancelled", "Stopped")
	b.seesNoMore("For this chat")
	b.click("Delete this chat")
	b.click("Delete")
	b.seesNoMore("disguised")
}

func chatReconnect(t *testing.T, w *world) {
	pause := make(chan struct{})
	fake := model.Start(t, func(req model.Request) model.Answer {
		if strings.HasSuffix(req.LastUser(), "count") {
			return model.Answer{Chunks: []string{"one ", "two ", "three"}, Pause: pause}
		}
		return model.Answer{Text: "heard"}
	})
	w.PutProfile("chat-line", e2e.ModelAt(fake))
	member, _ := w.Issue("chat", "chat-line")
	line := newLine(t, w.URL)
	b := w.open(t, e2e.NewClient(t, line.url, member.Token), "p/chat-line/chat/s")
	b.say("count")
	b.hasEntries("count", "one")

	line.set(cut)
	b.sees("Offline")
	b.say("written offline")
	b.sees("Sending…")
	close(pause)
	e2e.Eventually(t, "the answer", func() bool { return len(member.Messages("chat-line", "s")) == 2 })
	line.set(working)
	b.hasEntries("count", "one two three", "written offline", "heard")
	b.seesNoMore("Offline")

	line.set(oneWay)
	b.say("never acknowledged")
	e2e.Eventually(t, "the third answer", func() bool { return len(member.Messages("chat-line", "s")) == 6 })
	line.set(cut)
	line.set(working)
	b.reload()
	b.say("the last")
	b.hasEntries("count", "one two three", "written offline", "heard", "never acknowledged", "heard", "the last", "heard")
	b.until("an empty outbox", `!Object.keys(localStorage).some((key) => key.endsWith("/outbox"))`)
}

func chatFiles(t *testing.T, w *world) {
	fake := model.Start(t, e2e.Obey)
	w.PutProfile("chat-files", "model: {provider: openai-compatible, name: test, api_key_secret: MODEL_KEY, base_url: "+fake.URL+"}")
	b := w.open(t, w.Client, "p/chat-files/chat")
	b.fill("Message", hostile)
	eval[bool](b, `[{isComposing: true}, {shiftKey: true}].every((how) => found.dispatchEvent(new KeyboardEvent("keydown", {key: "Enter", cancelable: true, ...how})) || (found.value = "sent"))`)
	give := func(event, name, content string) {
		eval[bool](b, fmt.Sprintf(`{ const data = new DataTransfer(); data.items.add(new File([%s], %s));
			document.querySelector("textarea").dispatchEvent(new %s, {bubbles: true, dataTransfer: data, clipboardData: data})) }`, content, quote(name), event))
	}
	give(`DragEvent("drop"`, "huge.bin", `new Uint8Array(21 << 20)`)
	b.sees("20 MiB in all")
	give(`ClipboardEvent("paste"`, "dot.png", "new Uint8Array("+strings.ReplaceAll(fmt.Sprintf("%d", model.Picture(120, 80).Data), " ", ",")+")")
	give(`DragEvent("drop"`, "notes.txt", `"Buy milk"`)
	b.sees("dot.png", "notes.txt")
	b.reload()
	b.hasDraft(hostile)
	b.click("Send")
	b.sees("Not sent", "MODEL_KEY", "dot.png", "notes.txt")
	b.until("a link to Secrets", `document.querySelector('.pane a[href="#/p/chat-files/secrets"]')`)
	b.hasDraft(hostile)
	b.look("chat refused")

	w.SetSecret("chat-files", "MODEL_KEY", "a-key-for-the-fake")
	b.click("Send")
	b.until("the picture", `document.querySelector(".from-user img")?.naturalWidth === 120`)
	b.until("the text back", `document.querySelector(".from-assistant")?.innerText.includes(`+quote(hostile)+`)`)
	b.hasDraft("")
	b.say(e2e.Order(e2e.Call("write_file", e2e.Args{"path": "out.txt", "content": hostile}), e2e.Call("send_file", e2e.Args{"path": "out.txt"})))
	b.until("the second answer", `document.querySelectorAll(".entry .actions").length === 2`)
	links := eval[[]string](b, `[...document.querySelectorAll("a[download='out.txt']")].map((a) => a.getAttribute("href"))`)
	if len(links) != 1 {
		t.Fatalf("the file has the links %q, want one", links)
	}
	w.Do(http.MethodGet, links[0], nil).Want(http.StatusOK, hostile)
	eval[bool](b, `document.querySelector(".fold").open = true`)
	b.sees("Content", "Result")
	b.look("chat files")
}

func chatHistory(t *testing.T, w *world) {
	w.PutProfile("chat-long", "model: {provider: echo}")
	for i := range 55 {
		w.Ask("chat-long", "long", fmt.Sprintf("line %d.", i))
	}
	member, _ := w.Issue("chat", "chat-long")
	member.Ask("chat-long", "s", "rhubarb "+hostile)
	const atEnd = `((e) => e && e.scrollTop > 0 && e.scrollHeight - e.scrollTop - e.clientHeight < 2)(document.querySelector(".scroller"))`
	b := w.open(t, w.Client, "p/chat-long/chat/long")
	b.until("the last 100 items, at their end", `document.querySelectorAll(".entry").length === 100 && `+atEnd)
	b.click("Show earlier messages")
	b.until("all items", `document.querySelectorAll(".entry").length === 110`)
	b.sees("Go to the end")
	w.Ask("chat-long", "long", "from elsewhere")
	b.until("two more, and no jump", `document.querySelectorAll(".entry").length === 112 && !`+atEnd)
	b.click("Go to the end")
	w.Ask("chat-long", "long", "and again")
	b.until("two more, followed", `document.querySelectorAll(".entry").length === 114 && `+atEnd)

	b.click("Other people's")
	b.sees("Chat token", "rhubarb <img")
	b.click("Yours")
	b.seesNoMore("rhubarb")
	b.fill("Search the conversations", "rhub")
	b.until("a hit", `document.querySelector(".excerpt")`)
	eval[bool](b, `(document.querySelector(".excerpt").click(), true)`)
	b.sees("You can read it, but not write in it")
	b.until("the match marked, and no box", `document.querySelector(".found") && !document.querySelector("textarea").checkVisibility()`)
	b.look("chat search")

	b.must(chromedp.Do(b.ctx, chromedp.EmulateViewport(390, 800)))
	b.click("Conversations")
	b.click("New chat")
	b.sees("Chat with chat-long")
}
