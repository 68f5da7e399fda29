package curator

import (
	"fmt"
	"slices"
	"strings"

	"bulkhead/internal/skills"
)

const maxNamesShown = 30

// noteworthy reports whether the owners must hear of the run.
func (r Curation) noteworthy() bool {
	return !r.DryRun && (r.ChangeSet != "" || slices.ContainsFunc(r.Transitions, func(t skills.Transition) bool { return t.To == skills.Archived }))
}

// Describe words the report in Markdown, without its summary and diffs. Command is the format of
// what the reader types, with a place for a verb and one for its argument.
func (r Curation) Describe(command string) string {
	typed := func(verb, argument string) string { return "`" + fmt.Sprintf(command, verb, argument) + "`" }
	head := "The curator's run"
	if r.DryRun {
		head = "The curator's dry run"
	}
	lines := []string{fmt.Sprintf("%s `%s` %s", head, r.ID, map[string]string{
		statusRunning: "is reviewing " + quoted(r.Candidates) + ".", statusDone: "is done.", statusFailed: "failed: " + r.Error,
	}[r.Status])}
	for _, to := range []struct{ state, words string }{
		{skills.Active, "- Active again: %s"}, {skills.Stale, "- Stale: %s"},
		{skills.Archived, "- Archived as unused: %s. " + typed("restore", "NAME") + " brings one back"},
	} {
		var names []string
		for _, t := range r.Transitions {
			if t.To == to.state {
				names = append(names, t.Skill)
			}
		}
		if len(names) > 0 {
			lines = append(lines, strings.Replace(to.words, "%s", quoted(names), 1)+".")
		}
	}
	for _, change := range r.Changes {
		line := fmt.Sprintf("- %s `%s`", strings.ToUpper(change.Action[:1])+change.Action[1:], change.Skill)
		if change.Into != "" {
			line += " into `" + change.Into + "`"
		}
		if change.Unread != "" {
			line += " (the review did not read `" + change.Unread + "`)"
		}
		lines = append(lines, line+".")
	}
	for _, list := range r.References {
		if r.ChangeSet == applied {
			lines = append(lines, fmt.Sprintf("- The %s `%s` now lists %s.", list.Kind, list.ID, quoted(list.After)))
		}
	}
	switch {
	case r.ChangeSet == proposed:
		lines = append(lines, "\nThe merges and edits are only proposed. "+typed("report", r.ID)+" has the diffs; then use "+typed("accept", r.ID)+" or "+typed("reject", r.ID)+".")
		if len(r.Changes) > 1 {
			lines = append(lines, typed("accept", r.ID+" NAME")+" applies only the changes to that skill.")
		}
	case r.ChangeSet == applied:
		lines = append(lines, "\nThe merges and edits are applied. "+typed("undo", r.ID)+" takes them back.")
	case r.ChangeSet != "":
		lines = append(lines, "\nThe merges and edits were "+r.ChangeSet+".")
	case r.Status == statusDone && len(r.Candidates) > 0:
		lines = append(lines, "\nThe review of "+quoted(r.Candidates)+" changed nothing.")
	case r.Status == statusDone && len(r.Transitions) == 0:
		lines = append(lines, "There was nothing to do.")
	}
	if r.Rest != "" {
		lines = append(lines, "Its other changes became a proposal of their own: "+typed("report", r.Rest)+".")
	}
	if r.DryRun {
		lines = append(lines, "A dry run stores only this report.")
	}
	return strings.Join(lines, "\n")
}

func quoted(names []string) string {
	text := "`" + strings.Join(names[:min(len(names), maxNamesShown)], "`, `") + "`"
	if more := len(names) - maxNamesShown; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}
