package mcp

import (
	"iter"
	"slices"
	"strings"

	"bulkhead/internal/ids"
	"bulkhead/internal/lazy"
)

const (
	maxNameBytes  = 64
	maxServerPart = 20 // in a name that is too long, which leaves room for the tool's
	digestLength  = 8
)

var notInName = lazy.Regexp(`[^A-Za-z0-9_-]`)

func prefix(server string) string { return "mcp__" + server + "__" }

// rivalPrefixes returns the prefixes of other servers that this one's tools could spell:
// the tool b__c of the server a is not the tool c of the server a__b.
func rivalPrefixes(server string, all iter.Seq[string]) (rivals []string) {
	for other := range all {
		if other != server && strings.HasPrefix(prefix(other), prefix(server)) {
			rivals = append(rivals, prefix(other))
		}
	}
	slices.Sort(rivals)
	return rivals
}

// toolName returns a name that every provider takes. It does not depend on the other tools,
// so it means the same tool for as long as a conversation lasts.
func toolName(server, tool string, rivals []string) string {
	name := prefix(server) + tool
	ambiguous := slices.ContainsFunc(rivals, func(rival string) bool { return strings.HasPrefix(name, rival) })
	if len(name) <= maxNameBytes && !notInName.MatchString(name) && !ambiguous {
		return name
	}
	if len(name)+1+digestLength > maxNameBytes {
		name = prefix(server[:min(len(server), maxServerPart)]) + tool
	}
	name = notInName.ReplaceAllString(name, "_")
	return name[:min(len(name), maxNameBytes-1-digestLength)] + "_" + ids.Digest(server, tool)[:digestLength]
}
