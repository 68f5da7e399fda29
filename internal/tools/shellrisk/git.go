package shellrisk

import (
	"slices"
	"strings"
)

const gitValued = "-C -c --git-dir --work-tree --namespace"

func (r *reader) checkGit(c call) {
	if c.name != "git" {
		return
	}
	global := parseLeading(c.args, gitValued)
	for _, setting := range global.values("-c") {
		r.flagIf(strings.HasPrefix(strings.ToLower(setting.text), "alias."), runsUnreadable)
	}
	verb, args := global.verb()
	r.flagIf(verb != "" && global.operands[0].computed, computedName)
	o := parse(args, "-m -e -o -b -B -s --message --exclude --push-option --source")
	switch action, _ := o.verb(); verb {
	case "push":
		forced := slices.ContainsFunc(o.operands, func(w word) bool { return strings.HasPrefix(w.text, "+") || strings.HasPrefix(w.text, ":") })
		r.flagIf((forced || o.has("-f -d --force-with-lease --delete --mirror --prune")) && !o.has("-n --dry-run"), forcePush)
	case "reset":
		r.flagIf(o.has("--hard"), discardsWork)
	case "clean":
		r.flagIf(!o.has("-n --dry-run"), discardsWork)
	case "checkout", "switch":
		r.flagIf(o.has("-f --force --discard-changes") || anyOf(args, "-- ."), discardsWork)
	case "restore":
		r.flagIf(!o.has("-S --staged") || o.has("-W --worktree"), discardsWork)
	case "stash":
		r.flagIf(oneOf(action, "drop clear"), discardsWork)
	case "rm":
		r.flagIf(o.has("-r") && !o.has("--cached -n --dry-run"), deletesTree)
	case "branch":
		r.flagIf(o.has("-D") || o.has("-d --delete") && o.has("-f --force"), dropsHistory)
	case "reflog":
		r.flagIf(oneOf(action, "expire delete"), dropsHistory)
	case "update-ref", "gc":
		r.flagIf(o.has("-d --prune"), dropsHistory)
	case "filter-branch", "filter-repo":
		r.flag(dropsHistory)
	}
}
