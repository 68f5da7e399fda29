package cli

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"

	"github.com/spf13/cobra"

	"bulkhead/internal/media"
	"bulkhead/internal/textfile"
	"bulkhead/kanban"
	"bulkhead/profiles"
)

const maxTaskFileBytes = 256 << 10

// taskFlags are those that create and edit share.
type taskFlags struct {
	kanban.NewTask
	bodyFile string
}

func (f *taskFlags) declare(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.Body, "body", "", "the details")
	flags.StringVar(&f.bodyFile, "body-file", "", "a `file` with the details, or - for standard input")
	flags.StringVar(&f.Assignee, "assignee", "", "the `member` that does it")
	flags.StringVar(&f.Reviewer, "reviewer", "", "a `member` that must approve the result")
	flags.IntVar(&f.Priority, "priority", 0, "from -1000 to 1000; higher goes first")
	flags.StringSliceVar(&f.Skills, "skill", nil, "`skills` of the assignee to load")
	flags.BoolVar(&f.Triage, "triage", false, "have the board's orchestrator split it first")
}

func (v *invocation) readTaskBody(ctx context.Context, f *taskFlags) error {
	if f.bodyFile == "" {
		return nil
	}
	if f.Body != "" {
		return usagef("give --body or --body-file, not both")
	}
	data, err := v.input.readFile(ctx, f.bodyFile, maxTaskFileBytes)
	if err != nil {
		return err
	}
	if f.Body, err = textfile.Decode(data); err != nil {
		return fmt.Errorf("%s: %w", fileLabel(f.bodyFile), err)
	}
	return nil
}

func (v *invocation) newTaskCreate() *cobra.Command {
	var f taskFlags
	var named string
	cmd := v.kanbanVerb("create TITLE", "Make a task", `create "Write the report" --assignee writer --parent ID`, 1, 1, func(ctx context.Context, args []string) error {
		if err := v.readTaskBody(ctx, &f); err != nil {
			return err
		}
		board, err := v.chooseBoard(ctx, named)
		if err != nil {
			return err
		}
		f.Title = args[0]
		return v.changeTask(ctx, http.MethodPost, apiPath("boards", board, "tasks"), f.NewTask)
	})
	f.declare(cmd)
	cmd.Flags().StringVar(&named, "board", "", "the `board`, if there are several")
	cmd.Flags().StringSliceVar(&f.Parents, "parent", nil, "`tasks` that must finish first")
	cmd.Flags().StringVar(&f.Key, "idempotency-key", "", "the same `key` again makes no second task")
	return cmd
}

func ifGiven[T any](given bool, value T) *T {
	if given {
		return &value
	}
	return nil
}

func (v *invocation) newTaskEdit() *cobra.Command {
	var f taskFlags
	var role string
	var cmd *cobra.Command
	cmd = v.kanbanVerb("edit ID", "Change the fields that the flags name; --triage=false takes a task out of triage", "edit ID --priority 5", 1, 1,
		v.onTask(func(ctx context.Context, task kanban.Task, _ []string) error {
			if err := v.readTaskBody(ctx, &f); err != nil {
				return err
			}
			given := cmd.Flags().Changed
			edit := kanban.TaskEdit{
				Title: ifGiven(given("title"), f.Title), Body: ifGiven(given("body") || given("body-file"), f.Body),
				Assignee: ifGiven(given("assignee"), f.Assignee), Reviewer: ifGiven(given("reviewer"), f.Reviewer),
				Priority: ifGiven(given("priority"), f.Priority), Skills: ifGiven(given("skill"), f.Skills),
				Triage: ifGiven(given("triage"), f.Triage), Role: ifGiven(given("role"), profiles.Role(role)),
			}
			if edit == (kanban.TaskEdit{}) {
				return usagef("name what to change, such as --title or --assignee")
			}
			return v.changeTask(ctx, http.MethodPost, taskPath(task, "edit"), edit)
		}))
	f.declare(cmd)
	cmd.Flags().StringVar(&f.Title, "title", "", "the title")
	cmd.Flags().StringVar(&role, "role", "", "the `role` that it runs with, within the board's: owner, member or guest")
	return cmd
}

func (v *invocation) taskChanges() []*cobra.Command {
	// post makes a verb whose arguments after the task are fields of a body.
	post := func(use, short, example, route string, required int, fields ...string) *cobra.Command {
		return v.kanbanVerb(use, short, example, 1+required, 1+len(fields), v.onTask(func(ctx context.Context, task kanban.Task, args []string) error {
			body := map[string]string{}
			for i, value := range args {
				body[fields[i]] = value
			}
			return v.changeTask(ctx, http.MethodPost, taskPath(task, route), body)
		}))
	}
	link := func(name, short, method string) *cobra.Command {
		return v.kanbanVerb(name+" PARENT CHILD", short, name+" ID p7d2h4n6b3v5c2z4", 2, 2, v.onTask(func(ctx context.Context, parent kanban.Task, args []string) error {
			return v.changeTask(ctx, method, taskPath(kanban.Task{Board: parent.Board, ID: args[0]}, "parents", parent.ID), nil)
		}))
	}
	unblock := post("unblock ID [ANSWER]", "Let a blocked task go on, with an answer to its question", `unblock ID "Use last year's figures"`, "unblock", 0, "answer")
	unblock.Aliases = []string{"answer"}
	attach := v.kanbanVerb("attach ID FILE", "Attach a file, in place of any of that name", "attach ID figures.csv", 2, 2, v.onTask(v.attachToTask))
	attach.ValidArgsFunction = nil
	return []*cobra.Command{
		post("assign ID PROFILE", "Give a task to a member, ending any run", "assign ID writer", "edit", 1, "assignee"),
		post("comment ID TEXT", "Add a comment, which the task's next run reads", `comment ID "Keep it to one page"`, "comments", 1, "text"),
		post("complete ID [SUMMARY]", "Complete a task, ending any run", `complete ID "Sent on Monday"`, "complete", 0, "summary"),
		post("block ID REASON", "Block a task, ending any run", `block ID "Wait for the audit"`, "block", 1, "reason"),
		post("request-review ID SUMMARY [REVIEWER]", "Hand in a result for review", `request-review ID "The draft is attached" editor`, "request-review", 1, "summary", "reviewer"),
		post("approve ID [COMMENT]", "Approve a result that is in review", "approve ID", "approve", 0, "comment"),
		post("request-changes ID REASON", "Send a result that is in review back", `request-changes ID "Name the sources"`, "request-changes", 1, "reason"),
		post("archive ID", "Put a task away, with the unfinished tasks that were made from it", "archive ID", "archive", 0),
		v.kanbanVerb("delete ID", "Delete an archived task with its files", "delete ID", 1, 1, v.onTask(v.deleteTask)),
		link("link", "Make CHILD wait for PARENT", http.MethodPut), link("unlink", "Let CHILD go on without PARENT", http.MethodDelete),
		v.newSubscription("subscribe", "Have a chat or session told of a task's blocks and result"), v.newSubscription("unsubscribe", "End a subscription"),
		unblock, attach,
	}
}

func (v *invocation) attachToTask(ctx context.Context, task kanban.Task, args []string) error {
	data, err := v.input.readFile(ctx, args[0], media.MaxBytes)
	if err != nil {
		return err
	}
	return v.changeTask(ctx, http.MethodPost, taskPath(task, "artifacts"), map[string]any{"name": filepath.Base(args[0]), "data": data})
}

func (v *invocation) deleteTask(ctx context.Context, task kanban.Task, _ []string) error {
	return v.remove(ctx, taskPath(task), task.ID, "deleted")
}

func (v *invocation) newSubscription(verb, short string) *cobra.Command {
	var chat, session string
	cmd := v.kanbanVerb(verb+" ID PROFILE", short, verb+" ID lead --chat telegram:1001", 2, 2, v.onTask(func(ctx context.Context, task kanban.Task, args []string) error {
		if chat == "" && session == "" {
			return usagef("give --chat or --session")
		}
		if err := v.api.call(ctx, http.MethodPost, taskPath(task, verb), map[string]string{"profile": args[0], "chat": chat, "session": session}, nil); err != nil {
			return err
		}
		v.line("%s: %sd", task.ID, verb)
		v.result(map[string]string{verb + "d": task.ID})
		return nil
	}))
	cmd.Flags().StringVar(&chat, "chat", "", "a `chat` of the profile's bot: PLATFORM:CHAT, or a platform alone for its home chat")
	cmd.Flags().StringVar(&session, "session", "", "the `name` of one of the profile's sessions")
	return cmd
}
