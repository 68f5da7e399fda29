package shellrisk

import (
	"slices"
	"strings"

	"bulkhead/internal/lazy"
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

var (
	sqlInert    = lazy.Regexp(`(?s)'[^']*'|--[^\n]*|/\*.*?\*/`)
	sqlDrops    = lazy.Regexp(`(?i)\bdrop\s+(table|database|schema|column|view|index|user|role|owned|keyspace|materialized)\b|\btruncate\s+[\w"]`)
	sqlChanges  = lazy.Regexp(`(?i)\bdelete\s+from\b|\bupdate\s+\S+\s+set\b`)
	sqlNarrowed = lazy.Regexp(`(?i)\bwhere\b`)
	sqlEveryRow = lazy.Regexp(`(?i)\bwhere\s+(1\s*=\s*1|true|1)\s*$`)
	storeWipes  = lazy.Regexp(`(?i)\bflush(all|db)\b|\.drop(Database)?\(|\.deleteMany\(\s*(\{\s*\})?\s*\)`)
)

func destructiveSQL(text string) bool {
	for statement := range strings.SplitSeq(sqlInert.ReplaceAllString(text, " "), ";") {
		if sqlDrops.MatchString(statement) || sqlChanges.MatchString(statement) && (!sqlNarrowed.MatchString(statement) || sqlEveryRow.MatchString(statement)) {
			return true
		}
	}
	return false
}

func (r *reader) checkDatabase(c call) {
	destroys := destructiveSQL
	switch c.name {
	case "psql", "mysql", "mariadb", "sqlite", "sqlite3", "duckdb", "sqlcmd", "cqlsh", "clickhouse-client":
	case "redis-cli", "valkey-cli", "mongo", "mongosh":
		destroys = storeWipes.MatchString
	default:
		r.flagIf(oneOf(c.name, "dropdb dropuser") || c.name == "mysqladmin" && anyOf(c.args, "drop"), destroysData)
		return
	}
	o := parse(c.args, "-c -e -f -Q --command --execute --query --eval --file")
	texts := append(o.operands, o.values("-c -e -Q --command --execute --query --eval")...)
	for _, file := range o.values("-f --file") {
		texts = append(texts, r.contentOf(file))
	}
	if c.input != nil {
		texts = append(texts, *c.input)
	}
	r.flagIf(slices.ContainsFunc(texts, func(w word) bool { return r.spend(len(w.text)) && destroys(w.text) }), destroysData)
}

func (r *reader) checkSystem(c call) {
	switch c.name {
	case "shutdown", "reboot", "halt", "poweroff", "init", "telinit", "umount", "swapoff", "insmod", "rmmod", "modprobe",
		"iptables", "ip6tables", "nft", "ufw", "useradd", "userdel", "usermod", "passwd", "chpasswd", "visudo":
		r.flag(services)
	case "mount":
		r.flagIf(len(parse(c.args, "-t").operands) > 0, services)
	case "crontab":
		r.flagIf(!parse(c.args, "-u").has("-l"), services)
	case "systemctl", "service", "rc-service", "launchctl", "supervisorctl", "pm2":
		r.flagIf(anyOf(c.args, "start stop restart try-restart reload kill enable disable mask isolate reboot poweroff halt load unload bootout remove delete"), services)
	case "docker", "podman", "docker-compose", "kubectl", "helm", "terraform", "tofu":
		verbs := parse(c.args, "-f -p -n -H --file --context --namespace").operands
		if len(verbs) > 0 && !oneOf(verbs[0].text, "run exec") {
			r.flagIf(anyOf(verbs[:min(2, len(verbs))], "stop kill restart rm rmi prune down delete drain uninstall destroy"), services)
		}
	case "killall", "killall5", "pkill", "skill":
		r.flag(massKill)
	case "fuser":
		r.flagIf(parse(c.args, "").has("-k --kill"), massKill)
	case "kill":
		r.flagIf(c.fed || killsMany(c.args), massKill)
	}
}

func killsMany(args []word) bool {
	if len(args) > 0 && oneOf(args[0].text, "-0 -l -L") {
		return false
	}
	if len(args) > 1 && strings.HasPrefix(args[0].text, "-") {
		args = args[1:] // the signal
	}
	return slices.ContainsFunc(args, func(w word) bool { return oneOf(w.text, "-1 0 1") || strings.Contains(w.text, unknown) })
}
