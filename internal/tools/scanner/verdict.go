package scanner

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"bulkhead/internal/excerpt"
)

const (
	maxOutputBytes  = 1 << 20
	maxFindings     = 5
	maxFindingRunes = 240
	maxFailureRunes = 500
)

// head keeps the start of an output.
type head struct {
	data []byte
	cut  bool
}

func (h *head) Write(data []byte) (int, error) {
	room := maxOutputBytes - len(h.data)
	h.data, h.cut = append(h.data, data[:min(len(data), room)]...), h.cut || len(data) > room
	return len(data), nil
}

type finding struct {
	Rule        string `json:"rule_id"`
	Severity    string `json:"severity"`
	Title       string `json:"title"`
	Description string `json:"description"`
}

func (f finding) weight() int {
	return slices.Index([]string{"INFO", "LOW", "MEDIUM", "HIGH", "CRITICAL"}, strings.ToUpper(f.Severity))
}

// readVerdict returns the reasons to ask an owner. An exit code alone is no verdict: a crash exits 1 too, and a bad flag 2.
func readVerdict(output []byte, exitCode int) ([]string, error) {
	var verdict struct {
		Action   string    `json:"action"`
		Findings []finding `json:"findings"`
		Bypassed bool      `json:"bypass_honored"`
	}
	if json.Unmarshal(output, &verdict) != nil || verdict.Action == "" {
		return nil, failure("the scanner exited with code %d and no verdict in JSON", exitCode)
	}
	if verdict.Action != map[int]string{0: "allow", 1: "block", 2: "warn", 3: "warn_ack", 4: "block"}[exitCode] {
		return nil, failure("the scanner exited with code %d, which does not agree with its verdict %.20q", exitCode, verdict.Action)
	}
	switch {
	case verdict.Bypassed:
		return []string{"tells the scanner not to check it"}, nil
	case verdict.Action == "allow":
		return nil, nil
	case len(verdict.Findings) == 0:
		return []string{"is flagged by the scanner, which gives no reason"}, nil
	}
	slices.SortStableFunc(verdict.Findings, func(a, b finding) int { return cmp.Compare(b.weight(), a.weight()) })
	var reasons []string
	for _, f := range verdict.Findings[:min(len(verdict.Findings), maxFindings)] {
		parts := slices.DeleteFunc([]string{f.Severity, cmp.Or(f.Title, f.Rule), f.Description}, func(part string) bool { return part == "" })
		reasons = append(reasons, "is flagged by the scanner ("+plain(strings.Join(parts, ": "), maxFindingRunes)+")")
	}
	if more := len(verdict.Findings) - maxFindings; more > 0 {
		reasons = append(reasons, fmt.Sprintf("has %d more findings", more))
	}
	return reasons, nil
}

// plain is one short line with nothing invisible in it. Findings quote the command, which a model wrote.
func plain(text string, limit int) string {
	runes := []rune(excerpt.Chars(strings.Join(strings.Fields(text), " "), limit))
	for i, r := range runes {
		if !unicode.IsPrint(r) {
			runes[i] = '?'
		}
	}
	return string(runes)
}
