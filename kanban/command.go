package kanban

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"bulkhead/internal/audit"
	"bulkhead/internal/excerpt"
	"bulkhead/internal/fault"
	"bulkhead/internal/ids"
	"bulkhead/internal/runs"
	"bulkhead/kanban/internal/words"
	"bulkhead/profiles"
)

const commandHelp = "- `/kanban list [BOARD] [STATUS]`, `show ID`, `boards`\n" +
	"- `/kanban create TITLE`, with details on further lines. Options: `--assignee PROFILE`, `--board NAME`, `--reviewer PROFILE`, `--parent ID`, `--priority N`, `--triage`\n" +
	"- `/kanban answer ID TEXT`, `comment ID TEXT`, `assign ID PROFILE`\n" +
	"- `/kanban complete ID [SUMMARY]`, `block ID REASON`, `unblock ID`, `archive ID`\n" +
	"- `/kanban approve ID`, `request-changes ID REASON`\n" +
	"- `/kanban subscribe ID`, `unsubscribe ID`"

// Command is /kanban.
func (b *Boards) Command() runs.Command {
	return runs.Command{Name: "kanban", Help: "list, make and answer the tasks of my boards", Run: func(ctx context.Context, request runs.Request) (string, error) {
		scope, err := profiles.From(ctx)
		if err != nil {
			return "", err
		}
		person := scope.Run().Person
		c := chat{
			Boards: &Boards{shared: b.shared, command: ids.Digest(scope.ID(), person.Chat, request.ID)},
			scope:  scope, here: Address{Chat: person.Chat, Session: request.Session},
		}
		return c.run(ctx, request.Arguments)
	}}
}

// chat is one use of the command.
type chat struct {
	*Boards
	scope *profiles.Scope
	here  Address
}

type taskVerb func(ctx context.Context, board, id, text string) (*Task, error)

func (c chat) run(ctx context.Context, arguments string) (string, error) {
	verb, rest := words.Cut(arguments)
	verb = strings.ToLower(verb)
	// A notice may have put a question to someone who has no boards otherwise.
	if verb != "answer" && !slices.Contains(c.scope.Access().Toolsets, "kanban") {
		return "", fault.New(fault.Forbidden, "forbidden", "boards are for people who have the kanban toolset, which this profile's operator can grant")
	}
	switch verb {
	case "", "help":
		return commandHelp, nil
	case "boards":
		return c.listBoards(ctx)
	case "list":
		return c.listTasks(ctx, strings.Fields(strings.ToLower(rest)))
	case "create":
		return c.audited(ctx, verb, func(entry *audit.Entry) (string, error) { return c.create(ctx, rest, entry) })
	}
	act, found := c.taskVerbs()[verb]
	if !found {
		return "I do not know that one. There are:\n\n" + commandHelp, nil
	}
	id, text := words.Cut(rest)
	if id = strings.ToLower(strings.Trim(id, "`")); id == "" {
		return "", invalid("wrong_usage", "name the task, as in `/kanban %s ID`", verb)
	}
	board, err := c.Locate(ctx, id)
	if err != nil {
		return "", err
	}
	if verb == "show" {
		t, err := act(ctx, board, id, text)
		if err != nil {
			return "", err
		}
		return describe(t), nil
	}
	return c.audited(ctx, verb, func(entry *audit.Entry) (string, error) {
		entry.Target = board + "/" + id
		t, err := act(ctx, board, id, text)
		if err != nil {
			return "", err
		}
		return confirm(verb, t), nil
	})
}

func (c chat) taskVerbs() map[string]taskVerb {
	following := func(change func(context.Context, string, string, Address) error) taskVerb {
		return func(ctx context.Context, board, id, _ string) (*Task, error) {
			if err := change(ctx, board, id, c.here); err != nil {
				return nil, err
			}
			return c.Task(ctx, board, id)
		}
	}
	return map[string]taskVerb{
		"comment": c.Comment, "block": c.Block, "unblock": c.Unblock, "approve": c.Approve, "request-changes": c.RequestChanges,
		"subscribe": following(c.Subscribe), "unsubscribe": following(c.Unsubscribe),
		"show":    func(ctx context.Context, board, id, _ string) (*Task, error) { return c.Task(ctx, board, id) },
		"archive": func(ctx context.Context, board, id, _ string) (*Task, error) { return c.Archive(ctx, board, id) },
		"complete": func(ctx context.Context, board, id, text string) (*Task, error) {
			return c.Complete(ctx, board, id, text)
		},
		"assign": func(ctx context.Context, board, id, text string) (*Task, error) {
			if text == "" {
				return nil, invalid("wrong_usage", "name the profile, as in `/kanban assign ID PROFILE`")
			}
			return c.Edit(ctx, board, id, TaskEdit{Assignee: new(profileName(text))})
		},
		"answer": func(ctx context.Context, board, id, text string) (*Task, error) {
			if text == "" {
				return nil, invalid("wrong_usage", "write the answer after the id, as in `/kanban answer ID TEXT`")
			}
			return c.Unblock(ctx, board, id, text)
		},
	}
}

func profileName(typed string) string { return strings.ToLower(strings.TrimPrefix(typed, "@")) }

func (c chat) audited(ctx context.Context, verb string, change func(*audit.Entry) (string, error)) (string, error) {
	entry := &audit.Entry{
		Actor: c.scope.Run().Person.ID, Action: "task." + strings.ReplaceAll(verb, "-", "_"), ProfileID: c.scope.ID(), Profile: c.scope.Name(), Outcome: audit.Started,
	}
	if err := c.options.Audit.Record(ctx, entry); err != nil {
		return "", err
	}
	answer, err := change(entry)
	if entry.Outcome = audit.Done; err != nil {
		entry.Outcome = audit.Failed
	}
	if refusal := fault.As(err); refusal != nil {
		entry.Outcome, entry.Code = audit.Refused, refusal.Code
	}
	c.options.Audit.Finish(ctx, entry)
	return answer, err
}

// boards returns the one that is named, or with no name all of the profile's.
func (c chat) boards(ctx context.Context, name string) ([]string, error) {
	if name != "" {
		return []string{name}, nil
	}
	joined, err := c.Joined(ctx)
	if err == nil && len(joined) == 0 {
		err = fault.New(fault.NotFound, "board_not_found", "I am on no board; an admin can add me with `bulkhead kanban board set BOARD --members %s`", c.scope.Name())
	}
	return joined, err
}

// create gives a task that names nobody to the orchestrator to split, or else to this profile.
func (c chat) create(ctx context.Context, arguments string, entry *audit.Entry) (string, error) {
	line, body, _ := strings.Cut(arguments, "\n")
	options, title := words.Options(line, map[string]bool{"board": true, "assignee": true, "reviewer": true, "parent": true, "priority": true, "triage": false})
	last := map[string]string{}
	for name, values := range options {
		if last[name] = profileName(values[len(values)-1]); last[name] == "" && name != "triage" {
			return "", invalid("wrong_usage", "--%s needs a value", name)
		}
	}
	priority, err := strconv.Atoi(cmp.Or(last["priority"], "0"))
	if err != nil {
		return "", invalid("wrong_usage", "--priority takes a whole number")
	}
	names, err := c.boards(ctx, last["board"])
	if err != nil {
		return "", err
	}
	if len(names) > 1 {
		return "", invalid("wrong_usage", "I am on several boards, so name one with --board: %s", strings.Join(names, ", "))
	}
	board, err := c.Board(ctx, names[0])
	if err != nil {
		return "", err
	}
	if title == "" {
		title, body, _ = strings.Cut(strings.TrimSpace(body), "\n")
	}
	if len([]rune(title)) > maxTitle { // a long request is its own body
		title, body = excerpt.Chars(title, maxListedTitle), title+"\n"+body
	}
	asked := NewTask{
		Title: title, Body: body, Assignee: last["assignee"], Reviewer: last["reviewer"], Parents: options["parent"], Priority: priority,
		Triage: options["triage"] != nil || last["assignee"] == "" && board.Orchestrator != "", Key: c.command, Notify: &c.here,
	}
	if !asked.Triage {
		asked.Assignee = cmp.Or(asked.Assignee, c.scope.Name())
	}
	t, err := c.Create(ctx, board.Name, asked)
	if err != nil {
		return "", err
	}
	entry.Target = board.Name + "/" + t.ID
	return fmt.Sprintf("Made on `%s`: %s\n\nI will tell you here when it is done or has a question.", board.Name, headline(t)), nil
}
