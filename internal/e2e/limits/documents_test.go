package limits

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"bulkhead/internal/e2e"
)

// document is a row that replaces the profile's document.
func document(name string, most int, says string, write func(n int) (text, kept string)) limit {
	return limit{name: "profiles: " + name, at: most, says: says, held: at("document"), try: func(x *trial, n int) (string, string) {
		text, kept := write(n)
		return kept, x.put(x.path(), text)
	}}
}

// shape has rows for YAML and JSON that put a value under status, which takes anything. Around it are 4 keys, 4 values and one level.
func shape(name string, most int, says string, value func(n int) string) []limit {
	return []limit{
		document(name+" in YAML", most, says, func(n int) (string, string) {
			return fmt.Sprintf("model: {provider: echo}\nsoul: s%d\nstatus: %s\n", n, value(n)), fmt.Sprint("s", n)
		}),
		document(name+" in JSON", most, says, func(n int) (string, string) {
			return fmt.Sprintf(`{"model": {"provider": "echo"}, "soul": "s%d", "status": %s}`, n, value(n)), fmt.Sprint("s", n)
		}),
	}
}

// between has a row for each end of a setting's range.
func between(path string, least, most int) []limit {
	write := func(n int) (string, string) {
		section, key, nested := strings.Cut(path, ".")
		switch {
		case section == "model":
			return fmt.Sprintf("model: {provider: echo, %s: %d}", key, n), fmt.Sprintf("%s=%d\n", key, n)
		case nested:
			return fmt.Sprintf("%s%s: {%s: %d}", echo, section, key, n), fmt.Sprintf("%s=%d\n", key, n)
		}
		return fmt.Sprintf("%s%s: %d", echo, path, n), fmt.Sprintf("%s=%d\n", path, n)
	}
	// The row counts away from the range, so that one past its lower end is least-1.
	lower := document("least "+path, 1, fmt.Sprint(least), func(n int) (string, string) { return write(least + 1 - n) })
	return []limit{document("most "+path, most, fmt.Sprint(most), write), lower}
}

func soul(start, unit, end string) func(n int) (string, string) {
	return func(n int) (string, string) {
		room := n - len(echo+start+end)
		text := strings.Repeat(unit, room/len(unit)) + letters(room%len(unit))
		return echo + start + text + end, text
	}
}

func webhook(prompt string) (text, kept string) {
	return echo + "webhooks: {w: {signature: github, secret: HOOK, prompt: '" + prompt + "'}}", prompt
}

func documentLimits() []limit {
	return slices.Concat(
		shape("nesting", 16, "16 levels", func(n int) string { return strings.Repeat("[", n-1) + strings.Repeat("]", n-1) }),
		shape("keys", 5000, "5000 keys", func(n int) string { return `{"` + strings.Join(names(n-4), `": 1, "`) + `": 1}` }),
		shape("values", 50_000, "50000 values", func(n int) string { return "[" + strings.Repeat("1, ", n-6) + "1]" }),
		shape("a key", 256, "256 bytes", func(n int) string { return `{"` + letters(n) + `": 1}` }),
		between("max_steps", 1, 10_000), between("max_repeats", 1, 10_000), between("model.context_window", 100, 100_000_000),
		between("limits.parallel_turns", 1, 100_000), between("limits.parallel_tasks", 1, 100_000),
		between("limits.queued", 1, 100_000_000), between("limits.queued_per_session", 1, 100_000_000), between("limits.sessions", 1, 100_000_000),
		between("limits.jobs", 0, 1_000_000), between("limits.jobs_per_person", 0, 1_000_000),
		between("limits.workspace_mb", 1, 100_000_000), between("limits.attachments_mb", 1, 100_000_000), between("delegation.max_depth", 1, 5),
		[]limit{
			document("a document", mib, "1 MiB", soul("soul: ", "a", "")),
			document("a value", 4096, "4096 bytes", func(n int) (string, string) {
				return "model: {provider: echo, name: " + letters(n) + "}", letters(n)
			}),
			document("blank lines", 100, "100 blank lines", func(n int) (string, string) {
				return echo + "soul: |\n a" + strings.Repeat("\n", n+1) + " b", "a" + strings.Repeat("\n", n+1) + "b"
			}),
			document("tabs", 256, "256 tabs", func(n int) (string, string) {
				return echo + "soul: " + strings.Repeat("a\t", n) + "b", strings.Repeat("a\t", n) + "b"
			}),
			document("a webhook's prompt", 16*kib, "16384 bytes", func(n int) (string, string) { return webhook(letters(n)) }),
			document("a webhook's fields", 50, "50 fields", func(n int) (string, string) { return webhook("{" + strings.Join(names(n), "} {") + "}") }),
			document("retention", 36_500, "retention.events", func(n int) (string, string) {
				return fmt.Sprintf("%sretention: {events: %dd}", echo, n), fmt.Sprint(n, "d")
			}),
			document("max_bot_hops", 100, "100", func(n int) (string, string) {
				return fmt.Sprintf("template: true\nchannels: {telegram: {max_bot_hops: %d}}", n), fmt.Sprint("max_bot_hops=", n)
			}),
			{name: "profiles: problems that are listed", at: 100, says: "it is left out", try: func(x *trial, n int) (string, string) {
				if r := x.Do(http.MethodPut, x.path(), echo+strings.Join(names(n), ": 1\n")+": 1"); !strings.Contains(r.Want(http.StatusUnprocessableEntity).Body, `"`+numbered(n)+`"`) {
					return "", "it is left out"
				}
				return "", ""
			}},
			{name: "profiles: a name", at: 64, says: "64", held: profileNames, try: func(x *trial, n int) (string, string) {
				return letters(n), x.put(e2e.ProfilePath(letters(n)), echo)
			}},
			{name: "profiles: ancestors", at: 8, says: "8", held: profileNames, try: func(x *trial, n int) (string, string) {
				parent := "witness"
				return x.fill(n, func(name string) string {
					if x.added > 0 {
						parent = numbered(x.added)
					}
					return x.put(e2e.ProfilePath(name), "extends: "+parent)
				})
			}},
		},
		heavy(
			document("a document of punctuation", mib, "1 MiB", soul("soul: '", "[{,:", "'")),
			document("a quoted document of punctuation", mib, "1 MiB", soul(`soul: "`, "- [#", `"`)),
			document("comments", 250_000, "250000 words, marks and comments", func(n int) (string, string) {
				const others = 14
				return echo + strings.Repeat("#\n", n-others) + fmt.Sprint("soul: s", n), fmt.Sprint("s", n)
			}),
			document("a document of short lines", mib, "1 MiB", func(n int) (string, string) {
				return padded(echo+"soul: |\n"+strings.Repeat(" a\n", n/3-30)+" ", "", n), strings.Repeat("a\n", n/3-30)
			}),
			limit{name: "profiles: a file", at: 16 * mib, says: "16 MiB", held: at("document"), try: func(x *trial, n int) (string, string) {
				return fmt.Sprint("s", n), x.post("/api/v1/apply", padded("#", fmt.Sprintf("\nname: %s\nsoul: s%d\n%s", x.profile, n, echo), n))
			}},
			limit{name: "profiles: documents in a file", at: 50_000, says: "50000 documents", try: func(x *trial, n int) (string, string) {
				r := x.Do(http.MethodPost, "/api/v1/apply?dry_run=true", "name: x"+strings.Join(names(n), "\n"+echo+"---\nname: x")+"\n"+echo)
				if r.Status == http.StatusOK && strings.Count(r.Body, `"created"`) != n {
					x.Errorf("not all would be created: %.300s", r.Body)
				}
				return "", x.refusalOf(r)
			}},
		))
}

func profileNames(x *trial) string { return x.texts("/api/v1/profile-names") }
