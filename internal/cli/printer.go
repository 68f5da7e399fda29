package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
)

// printer is the only way out for a client verb's text, so that nothing from a server or a model
// can command the terminal. Results go to standard output, and the rest to standard error.
type printer struct {
	out, err  io.Writer
	json      bool
	wroteJSON bool
	writeErr  error // the first on standard output
}

// steersTerminal reports the control characters, and those that reorder the text around them.
func steersTerminal(r rune) bool {
	return unicode.IsControl(r) && r != '\n' && r != '\t' || r >= 0x202a && r <= 0x202e || r >= 0x2066 && r <= 0x2069
}

// harmless spells out such characters as JSON does, so JSON and quoted YAML keep their meaning.
func harmless(text string) string {
	var safe strings.Builder
	for _, r := range text {
		switch {
		case r == '\r':
		case steersTerminal(r):
			fmt.Fprintf(&safe, `\u%04x`, r)
		default:
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

func (p *printer) write(text string) {
	if _, err := io.WriteString(p.out, harmless(text)); err != nil && p.writeErr == nil {
		p.writeErr = fmt.Errorf("cannot write the output: %w", err)
	}
}

// print writes a part of the result for people, unless --json was given.
func (p *printer) print(text string) {
	if !p.json {
		p.write(text)
	}
}

func (p *printer) line(format string, args ...any) { p.print(fmt.Sprintf(format, args...) + "\n") }

// result writes the result for programs, if --json was given.
func (p *printer) result(value any) {
	if p.json && !p.wroteJSON {
		p.wroteJSON = true
		p.write(encodeJSON(value, "  ") + "\n")
	}
}

func encodeJSON(value any, indent string) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	_ = encoder.Encode(value) // only plain data is passed
	return strings.TrimSuffix(text.String(), "\n")
}

func (p *printer) prompt(text string)              { _, _ = io.WriteString(p.err, harmless(text)) }
func (p *printer) note(format string, args ...any) { p.prompt(fmt.Sprintf(format, args...) + "\n") }
func (p *printer) warn(format string, args ...any) { p.note("warning: "+format, args...) }

func (p *printer) fail(err error) {
	p.note("bulkhead: %v", err)
	p.result(problemOf(err))
}

func problemOf(err error) *problem {
	reported := problem{Code: "command_failed"}
	if known, ok := errors.AsType[*problem](err); ok {
		reported = *known
	} else if _, wrong := errors.AsType[usageError](err); wrong {
		reported.Code = "wrong_usage"
	} else if errors.Is(err, errInterrupted) {
		reported.Code = "interrupted"
	}
	reported.Type, reported.Detail = cmp.Or(reported.Type, "about:blank"), err.Error()
	return &reported
}

// printTable prints a row for each item under the tab-separated heading, or notes that there is none.
func printTable[T any](p *printer, items []T, none, heading string, row func(T) []string) {
	if p.json {
		return
	}
	if len(items) == 0 {
		p.note("%s", none)
		return
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, heading)
	for _, item := range items {
		cells := row(item)
		for i, cell := range cells {
			cells[i] = cmp.Or(oneLine(cell), "-")
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // into memory
	p.print(text.String())
}

func oneLine(text string) string { return strings.Join(strings.Fields(harmless(text)), " ") }

// brief is text on one line of at most limit characters.
func brief(text string, limit int) string {
	runes := []rune(oneLine(text))
	if len(runes) > limit {
		return string(runes[:limit-3]) + "..."
	}
	return string(runes)
}

func timestamp(at time.Time) string { return at.Local().Format(time.RFC3339) }

func number[N int | int64](n N) string { return strconv.FormatInt(int64(n), 10) }

// printFields takes labels and values in turn, and leaves out those that are empty.
func (p *printer) printFields(pairs ...string) {
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			p.line("%-14s %s", pairs[i]+":", oneLine(pairs[i+1]))
		}
	}
}

// printPassage indents a text, so that none of it passes for a heading.
func (p *printer) printPassage(heading, text string) {
	if text != "" {
		p.line("\n%s:\n  %s", heading, strings.ReplaceAll(text, "\n", "\n  "))
	}
}
