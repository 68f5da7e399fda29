package limits

import "fmt"

const (
	mainFile = "SKILL.md"
	header   = "---\ndescription: d\n---\n"
)

func (x *trial) putSkill(name string, files object) string {
	if files[mainFile] == nil {
		files[mainFile] = header
	}
	return x.put(x.path("skills", name), object{"files": files})
}

func skill(name string, most int, says string, write func(n int) (files object, kept string)) limit {
	return limit{name: "skills: " + name, at: most, says: says, held: at("skills/k"), try: func(x *trial, n int) (string, string) {
		files, kept := write(n)
		return kept, x.putSkill("k", files)
	}}
}

func skillLimits() []limit {
	return append([]limit{
		{name: "skills: a name", at: 64, says: "64", held: at("skills"), try: func(x *trial, n int) (string, string) {
			return letters(n), x.putSkill(letters(n), object{})
		}},
		skill("front matter", 16*kib, "16 KiB", func(n int) (object, string) {
			text := "---\n" + padded("description: d\nother: ", "\n", n) + "---\n"
			return object{mainFile: text}, text
		}),
		skill("a path", 255, "255 bytes", func(n int) (object, string) { return object{letters(n): "a"}, letters(n) }),
		skill(mainFile, 100_000, "100000 characters", func(n int) (object, string) {
			return object{mainFile: header + wide(n-len(header))}, wide(n - len(header))
		}),
		skill("files", 500, "500 files", func(n int) (object, string) {
			files := object{}
			for _, name := range names(n - 1) {
				files[name] = name
			}
			return files, numbered(n - 1)
		}),
		// A version's record counts too, and equal files count once.
		{name: "skills: all versions", at: mib - 2*kib, past: mib, says: "409 skills_full", settings: "limits: {workspace_mb: 1}", held: at("skills"), try: func(x *trial, n int) (string, string) {
			return fmt.Sprint("k", n), x.putSkill(fmt.Sprint("k", n), object{"a": letters(mib - 2*kib), "b": letters(n - (mib - 2*kib))})
		}},
	}, heavy(
		skill("a file", 4*mib, "4 MiB", func(n int) (object, string) { return object{"a": letters(n)}, letters(n) }),
		skill("a skill", 8*mib, "8 MiB", func(n int) (object, string) {
			return object{"a": wide(mib), "b": letters(n - 4*mib - len(header))}, letters(n - 4*mib - len(header))
		}),
		limit{name: "skills: a profile's skills", at: 1000, says: "409 too_many_skills", held: at("skills"), try: func(x *trial, n int) (string, string) {
			return x.fill(n, func(name string) string { return x.putSkill(name, object{}) })
		}},
	)...)
}
