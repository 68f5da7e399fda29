package kanban

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"bulkhead/internal/excerpt"
	"bulkhead/profiles"
)

// What fits a chat.
const (
	maxListed         = 30
	maxListedTitle    = 80
	maxShownText      = 1200
	maxShownComments  = 5
	markdownOperators = "\\`*_~[]<>|"
)

// plain keeps a title from being read as Markdown.
func plain(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if strings.ContainsRune(markdownOperators, r) {
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(r)
	}
	return escaped.String()
}

func quoted(text string) string {
	return "> " + strings.ReplaceAll(excerpt.Chars(text, maxShownText), "\n", "\n> ")
}

func headline(t *Task) string {
	state := string(t.Status)
	if t.Assignee != "" {
		state += ", " + plain(t.Assignee)
	}
	return fmt.Sprintf("`%s` %s (%s)", t.ID, plain(excerpt.Chars(t.Title, maxListedTitle)), state)
}

func confirm(verb string, t *Task) string {
	text := "Done: "
	switch verb {
	case "answer":
		text = "Thank you. It goes on: "
	case "subscribe":
		text = "This chat now follows "
	case "unsubscribe":
		text = "This chat no longer follows "
	}
	text += headline(t)
	if verb == "answer" && t.Role != profiles.Owner {
		text += fmt.Sprintf("\n\nIt runs with a %s's rights.", t.Role)
	}
	return text
}

func describe(t *Task) string {
	parts := []string{headline(t)}
	for _, part := range [][2]string{{"Details", t.Body}, {"Not started", t.Waiting}, {"Reason", t.Reason}, {"Result", t.Summary}} {
		if part[1] != "" {
			parts = append(parts, part[0]+":\n"+quoted(part[1]))
		}
	}
	var facts []string
	for _, parent := range t.Parents {
		facts = append(facts, "- After "+headline(&Task{ID: parent.ID, Title: parent.Title, Status: parent.Status}))
	}
	for _, file := range t.Artifacts {
		facts = append(facts, fmt.Sprintf("- File: %s, %d bytes", plain(file.Name), file.Size))
	}
	if count := len(t.Runs); count > 0 {
		facts = append(facts, fmt.Sprintf("- Last run: %s by %s", plain(t.Runs[count-1].Outcome), plain(t.Runs[count-1].Profile)))
	}
	if len(facts) > 0 {
		parts = append(parts, strings.Join(facts, "\n"))
	}
	for _, comment := range t.Comments[max(0, len(t.Comments)-maxShownComments):] {
		parts = append(parts, plain(comment.Actor)+" wrote:\n"+quoted(comment.Text))
	}
	return strings.Join(parts, "\n\n")
}

func (c chat) listBoards(ctx context.Context) (string, error) {
	names, err := c.boards(ctx, "")
	if err != nil {
		return "", err
	}
	var lines []string
	for _, name := range names {
		board, err := c.Board(ctx, name)
		if err != nil {
			return "", err
		}
		lines = append(lines, fmt.Sprintf("- `%s`: %s", name, plain(excerpt.Chars(strings.Join(board.Members, ", "), maxTitle))))
	}
	return strings.Join(lines, "\n"), nil
}

func (c chat) listTasks(ctx context.Context, arguments []string) (string, error) {
	var named string
	filter := Filter{Open: true, Limit: maxListed + 1}
	for _, word := range arguments {
		if slices.Contains(statuses(), Status(word)) {
			filter.Status, filter.Open = Status(word), false
		} else {
			named = word
		}
	}
	names, err := c.boards(ctx, named)
	if err != nil {
		return "", err
	}
	var lines []string
	for _, name := range names {
		found, err := c.Tasks(ctx, name, filter)
		if err != nil {
			return "", err
		}
		if len(found) > 0 {
			lines = append(lines, "\nOn `"+name+"`:\n")
		}
		for i := range min(len(found), maxListed) {
			lines = append(lines, "- "+headline(&found[i]))
		}
		if len(found) > maxListed {
			lines = append(lines, "- and more, which `bulkhead kanban list` shows")
		}
	}
	switch {
	case len(lines) > 0:
		return strings.TrimSpace(strings.Join(lines, "\n")), nil
	case filter.Open:
		return "There is no unfinished task. `/kanban list done` shows the finished ones.", nil
	}
	return fmt.Sprintf("No task has the status %s.", filter.Status), nil
}
