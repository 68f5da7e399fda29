package scopevet

import (
	"go/token"
	"strings"

	"golang.org/x/tools/go/analysis"
)

const directive = "//scopevet:allow"

type line struct {
	file   *token.File
	number int
}

func lineAt(fset *token.FileSet, pos token.Pos) line {
	file := fset.File(pos)
	return line{file, file.PositionFor(pos, false).Line}
}

type exemption struct {
	pos  token.Pos
	used bool
}

type exemptions map[line]*exemption

// readExemptions collects a package's exemptions. One without a reason is reported and exempts nothing.
func readExemptions(pass *analysis.Pass) exemptions {
	found := exemptions{}
	for _, file := range pass.Files {
		for _, group := range file.Comments {
			for _, comment := range group.List {
				words := strings.Fields(comment.Text)
				if words[0] != directive {
					continue
				}
				if len(words) == 1 {
					pass.Reportf(comment.Pos(), "this exemption gives no reason: write %s REASON, saying why no scope can be lost here", directive)
					continue
				}
				found[lineAt(pass.Fset, comment.Pos())] = &exemption{pos: comment.Pos()}
			}
		}
	}
	return found
}

// use reports whether a line is exempt, and notes that its exemption was needed.
func (all exemptions) use(at line) bool {
	e, ok := all[at]
	if ok {
		e.used = true
	}
	return ok
}

func (all exemptions) reportUnused(pass *analysis.Pass) {
	for _, e := range all {
		if !e.used {
			pass.Reportf(e.pos, "this exemption exempts nothing: remove it, or move it to the end of the line that scopevet reports")
		}
	}
}
