package cli

import (
	"encoding/csv"
	"regexp"
	"strings"
)

// formula finds what a spreadsheet would run, also where it splits the line at semicolons.
var formula = regexp.MustCompile(`(^|[;\t\n])([\s"]*[-=+@])`)

// asCSV keeps text from running as a formula.
func asCSV(records [][]string) string {
	for _, cells := range records {
		for i := range cells {
			cells[i] = formula.ReplaceAllString(cells[i], "$1'$2")
		}
	}
	var text strings.Builder
	_ = csv.NewWriter(&text).WriteAll(records) // into memory
	return text.String()
}
