package console_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"bulkhead/internal/e2e"
)

// tab is a browser window with cookies of its own. It finds things as a person does, by their words.
// An uncaught error, a breach of the page's policy or a trace of the hostile text fails its test.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func (w *world) newTab(t *testing.T) *tab {
	ctx, cancel := chromedp.NewContext(w.chromium, chromedp.WithNewBrowserContext())
	t.Cleanup(cancel)
	b := &tab{t, ctx}
	var mu sync.Mutex
	var troubles []string
	b.must(chromedp.Listen(ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			data, _ := json.Marshal(e.ExceptionDetails)
			troubles = append(troubles, string(data))
		case *log.EventEntryAdded:
			if e.Entry.Source == log.EntrySourceSecurity {
				troubles = append(troubles, e.Entry.Text)
			}
		}
	}))
	b.must(chromedp.Do(ctx, chromedp.EmulateViewport(1280, 800)))
	t.Cleanup(func() {
		if eval[bool](b, `document.title === "owned" || !!document.querySelector("#injected, img[src=x]")`) {
			t.Error("text was taken for markup")
		}
		mu.Lock()
		defer mu.Unlock()
		for _, trouble := range troubles {
			t.Error("the page:", trouble)
		}
	})
	return b
}

// open signs in as a client's token, and goes to a place such as "p/acme/chat".
func (w *world) open(t *testing.T, as *e2e.Client, place string) *tab {
	link := e2e.Decode[struct{ Path string }](as.Do(http.MethodPost, "/api/v1/console/links", nil).Want(http.StatusCreated))
	b := w.newTab(t)
	b.visit(as.URL + link.Path + "#/" + place)
	return b
}

func (b *tab) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) visit(address string) {
	b.t.Helper()
	b.must(chromedp.Do(b.ctx, chromedp.Navigate(address)))
}

func (b *tab) goTo(place string) { eval[string](b, `location.hash = `+quote("#/"+place)) }

func quote(text string) string {
	data, _ := json.Marshal(text) // strings always encode
	return string(data)
}

func eval[T any](b *tab, script string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script))
	b.must(err)
	return value
}

// until waits for a script to give something true, through reloads.
func (b *tab) until(what, script string) {
	b.t.Helper()
	for deadline := time.Now().Add(e2e.Patience); ; time.Sleep(25 * time.Millisecond) {
		if done, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`!!(`+script+`)`)); err == nil && done {
			return
		}
		if time.Now().After(deadline) {
			b.t.Fatalf("the page never had %s; it shows:\n%s", what, b.text())
		}
	}
}

func (b *tab) text() string { return eval[string](b, `document.body.innerText`) }

func (b *tab) sees(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.until(quote(text), `document.body.innerText.includes(`+quote(text)+`)`)
	}
}

func (b *tab) seesNoMore(text string) {
	b.t.Helper()
	b.until("an end of "+quote(text), `!document.body.innerText.includes(`+quote(text)+`)`)
}

// frontmost is where a person can act: an open dialog, or else the whole page.
const frontmost = `([...document.querySelectorAll("dialog[open]")].at(-1) ?? document)`

// click presses the first button or link that has those words, once nothing covers it.
// It finds and presses in one step, so that no redraw can come between.
func (b *tab) click(label string) {
	b.t.Helper()
	b.until("a button "+quote(label), fmt.Sprintf(`((e) => {
		if (!e) return false;
		e.scrollIntoView({block: "center"});
		const box = e.getClientRects()[0];
		const top = document.elementsFromPoint(box.x + box.width / 2, box.y + box.height / 2).find((over) => !over.closest(".toast"));
		return e.contains(top) && (e.focus(), e.click(), true);
	})([...%s.querySelectorAll("button, a, summary, label")].find((e) =>
		(e.ariaLabel ?? e.innerText).trim() === %s && e.checkVisibility() && !e.disabled && e.ariaBusy !== "true"))`, frontmost, quote(label)))
}

// fill replaces the value of the field with that label, or chooses the option with those words.
func (b *tab) fill(label, value string) {
	b.t.Helper()
	// All in one step, so that no redraw can come between; and a list's options may come after the list.
	b.until("a field "+quote(label)+" that takes "+quote(value), fmt.Sprintf(`((e) => {
		if (!(window.found = e)) return false;
		e.focus();
		if (e.tagName !== "SELECT") return e.select(), true;
		e.value = [...e.options].find((o) => o.text === %s).value;
		return ["input", "change"].every((kind) => e.dispatchEvent(new Event(kind, {bubbles: true})));
	})([...%s.querySelectorAll("input, select, textarea")].find((e) =>
		(e.ariaLabel ?? e.labels[0]?.innerText)?.trim() === %s && e.checkVisibility()))`, quote(value), frontmost, quote(label)))
	if eval[bool](b, `found.tagName === "SELECT"`) {
		return
	}
	_, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: value})
	b.must(err)
}

// press types keys, such as kb.Enter.
func (b *tab) press(keys string) {
	b.t.Helper()
	b.must(chromedp.Do(b.ctx, chromedp.KeyEvent(keys)))
}

// look checks that the page fits a phone's width. With BULKHEAD_TEST_PICTURES set to a folder, it also saves it there:
// light on a wide screen, and dark on a phone.
func (b *tab) look(name string) {
	b.t.Helper()
	for _, screen := range []struct {
		name, scheme  string
		width, height int64
	}{{"phone", "dark", 390, 800}, {"wide", "light", 1280, 800}} {
		b.must(chromedp.Do(b.ctx, chromedp.EmulateViewport(screen.width, screen.height)))
		b.until("a width that fits", `[document.documentElement, ...document.querySelectorAll("main, dialog")].every((e) => e.scrollWidth <= e.clientWidth + 1)`)
		if folder := os.Getenv("BULKHEAD_TEST_PICTURES"); folder != "" {
			_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia,
				emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}}})
			b.must(err)
			picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
			b.must(err)
			b.must(os.WriteFile(filepath.Join(folder, strings.ReplaceAll(name, " ", "-")+"-"+screen.name+".png"), picture, 0o600))
		}
	}
}
