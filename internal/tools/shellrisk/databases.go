package shellrisk

import (
	"slices"
	"strings"

	"bulkhead/internal/lazy"
)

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
