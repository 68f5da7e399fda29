package console_test

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// checkMarkdown returns what is wrong with how a text is shown. Its words may have become a link's address or title, or a list's numbers.
const checkMarkdown = `import("/console/js/lib/markdown.js").then(({markdown}) => {
	window.markdown = markdown;
	window.faults = (text) => {
		const shown = markdown(text), all = [...shown.querySelectorAll("*")];
		const kept = [shown.textContent, ...all.flatMap((e) => [e.getAttribute("href"), e.title])].join(" ");
		const words = new Set(text.replace(/&(amp|lt|gt|quot|nbsp);|\[[xX]\] /g, " ").match(/\p{L}[\p{L}\d]*/gu));
		return [
			...[...words].filter((word) => !kept.includes(word)).map((word) => "lost " + word),
			...all.filter((e) => !e.matches("p,h3,h4,h5,h6,hr,br,ul,ol,li,blockquote,div,span,pre,code,button,svg,path,table,thead,tbody,tr,th,td,a,em,strong,del")).map((e) => "made " + e.tagName),
			...all.filter((e) => e.matches("a") && !/^(https?|mailto):$/.test(e.protocol)).map((e) => "linked " + e.href),
			...shown.querySelector("* ".repeat(50)) ? ["nested deeply"] : [],
		].map((fault) => fault + " in " + JSON.stringify(text.slice(0, 200)));
	};
}), true`

func markdownReader(t *testing.T, w *world) {
	b := w.newTab(t)
	b.visit(w.URL)
	eval[bool](b, checkMarkdown)
	b.until("the reader", `window.faults`)
	check := func(texts []string) {
		t.Helper()
		data, err := json.Marshal(texts)
		b.must(err)
		for _, fault := range eval[[]string](b, string(data)+`.flatMap(faults).slice(0, 10)`) {
			t.Error(fault)
		}
	}

	const opens = `" target="_blank" rel="noopener noreferrer">`
	for text, want := range map[string]string{
		"# A *b* #\nc\nd":                          "<h3>A <em>b</em></h3><p>c<br>d</p>",
		"***a** b* ~~c~~ `*d*` \\*e\\*":            "<p><em><strong>a</strong> b</em> <del>c</del> <code>*d*</code> *e*</p>",
		"snake_case_name, 2*3*4 and a * b":         "<p>snake_case_name, 2*3*4 and a * b</p>",
		"**half `written [text](http":              "<p>**half `written [text](http</p>",
		"3. a\n  - b\n\n4. c\n> d":                 `<ol start="3"><li><p>a</p><ul><li><p>b</p></li></ul></li><li><p>c</p></li></ol><blockquote><p>d</p></blockquote>`,
		"a|b\n-|-:\n1|2\\|3":                       `<div class="wide-table"><table><thead><tr><th>a</th><th class="right">b</th></tr></thead><tbody><tr><td>1</td><td class="right">2|3</td></tr></tbody></table></div>`,
		"![a](https://a.example/p.png)":            `<p><a href="https://a.example/p.png` + opens + `a</a></p>`,
		"(see https://a.example/b_c.)":             `<p>(see <a href="https://a.example/b_c` + opens + `https://a.example/b_c</a>.)</p>`,
		"[a](javascript:b()) [c](/api) <b>&amp;lt": "<p>[a](javascript:b()) [c](/api) &lt;b&gt;&amp;lt</p>",
	} {
		if got := eval[string](b, `markdown(`+quote(text)+`).innerHTML`); got != want {
			t.Errorf("%q became\n%s, want\n%s", text, got, want)
		}
	}
	if got := eval[string](b, `markdown(`+quote("```make\nall:\n\t*cc* <a>")+`).querySelector("pre").textContent`); got != "all:\n\t*cc* <a>" {
		t.Errorf("code that is still being written became %q", got)
	}

	eval[bool](b, `import("/console/js/lib/transcript.js").then(({transcript}) => document.body.replaceChildren(transcript([
		{role: "user", text: "kept", speaker: `+quote(hostile)+`}, {role: "user", text: "taken back"},
		{role: "assistant", calls: [{id: "c", name: `+quote(hostile)+`, arguments: "{not JSON"}]}, {role: "error", code: "max_steps", text: `+quote(hostile)+`},
		{role: "notice", text: "A job is **done**"}, {role: "undo", undoes_from: 2}, {role: "reset"},
	].map((item, i) => ({seq: i + 1, ...item}))))), true`)
	b.sees("{not JSON", "No result", "A job is done", "The last turn was undone", "A new conversation began")
	if got := eval[string](b, `[...document.querySelectorAll(".undone")].map((e) => e.dataset.seq).join()`); got != "2,3,4" {
		t.Errorf("the items marked as undone are %s, want 2,3,4", got)
	}

	marks := []string{
		"*", "**", "_", "~~", "`", "```", "[", "![", "]", "](", ")", "(", "<", ">", "> ", "- ", "1. ", "# ", "|", "\n-|-\n", "---", "\n", "\n\n", "\r", " ", "    ", "\t",
		"\\", `"`, "http://a.example/", "](http://a.example/", "](javascript:", "\u2028", "\u00a0", "\n ", "*a _b ", "|a|\n",
	}
	random := rand.New(rand.NewPCG(1, 2))
	texts := []string{hostile}
	for range 600 {
		var text strings.Builder
		for i := range random.IntN(40) {
			if text.WriteString(marks[random.IntN(len(marks))]); random.IntN(3) == 0 {
				text.WriteString("w" + strconv.Itoa(i) + "z")
			}
		}
		texts = append(texts, text.String())
	}
	check(append(texts, strings.Repeat("*a _b ", 500)+strings.Repeat("c_ d* ", 500), strings.Repeat("> - ", 500)+"deep"))

	// A reader that took quadratic time would run out of time. Only marks that make it look ahead need the full size.
	for _, mark := range marks {
		size := 3_000
		if slices.Contains([]string{"*a _b ", "`", "[", "](", "<", " ", "](http://a.example/"}, mark) {
			size = 300_000
		}
		eval[bool](b, `(window.done = false, setTimeout(() => done = markdown(`+quote(mark)+`.repeat(`+strconv.Itoa(size/len(mark))+`) + "end").textContent.includes("end")), true)`)
		b.until("the end of many "+quote(mark), `done`)
	}

	t.Run("the CommonMark examples lose no word", func(t *testing.T) {
		folder := os.Getenv("BULKHEAD_TEST_SPECS")
		if folder == "" {
			t.Skip("BULKHEAD_TEST_SPECS is not set")
		}
		data, err := os.ReadFile(filepath.Join(folder, "commonmark-spec.json"))
		if err != nil {
			t.Fatal(err)
		}
		b := &tab{t, b.ctx}
		if found := eval[[]string](b, `(window.examples = `+string(data)+`).flatMap((example) => faults(example.markdown))`); len(found) > 0 || eval[int](b, `examples.length`) < 600 {
			t.Errorf("the examples are too few, or have faults: %q", found)
		}
	})
}
