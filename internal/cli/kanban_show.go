package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"bulkhead/kanban"
)

func (v *invocation) newTaskList() *cobra.Command {
	var named, status, assignee string
	cmd := v.kanbanVerb("list", "List the tasks that are not archived, oldest first", "list --status blocked", 0, 0, func(ctx context.Context, _ []string) error {
		boards, err := v.chooseBoards(ctx, named)
		if err != nil {
			return err
		}
		all := page[kanban.Task]{Items: []kanban.Task{}}
		for _, board := range boards {
			found, err := list[kanban.Task](ctx, v.api, apiPath("boards", board, "tasks")+"?"+url.Values{"status": {status}, "assignee": {assignee}}.Encode(), 0)
			if err != nil {
				return err
			}
			all.Items = append(all.Items, found.Items...)
		}
		printTable(v.printer, all.Items, "There is no such task.", "ID\tBOARD\tSTATUS\tASSIGNEE\tTITLE\tNOTE", func(t kanban.Task) []string {
			return []string{t.ID, t.Board, string(t.Status), t.Assignee, brief(t.Title, 50), brief(cmp.Or(t.Waiting, t.Reason, t.Summary), 60)}
		})
		v.result(all)
		return nil
	})
	cmd.Flags().StringVar(&named, "board", "", "only this `board`")
	cmd.Flags().StringVar(&status, "status", "", "only this `status`")
	cmd.Flags().StringVar(&assignee, "assignee", "", "only this `member`'s")
	completeFlag(cmd, "status", oneOf("triage", "todo", "ready", "running", "blocked", "review", "done", "archived"))
	return cmd
}

func (v *invocation) newTaskLog() *cobra.Command {
	var named string
	show := func(ctx context.Context, path string) error {
		return showList(ctx, v, path, 0, "Nothing has happened yet.", "TIME\tTASK\tEVENT\tBY\tTEXT", func(e kanban.TaskEvent) []string {
			return []string{timestamp(e.At), e.Task, e.Kind, e.Actor, brief(e.Text, 70)}
		})
	}
	cmd := v.kanbanVerb("log [ID]", "Show the events of a task, or of a whole board", "log ID", 0, 1, func(ctx context.Context, args []string) error {
		if len(args) > 0 {
			return v.onTask(func(ctx context.Context, task kanban.Task, _ []string) error {
				return show(ctx, taskPath(task, "events"))
			})(ctx, args)
		}
		board, err := v.chooseBoard(ctx, named)
		if err != nil {
			return err
		}
		return show(ctx, apiPath("boards", board, "events"))
	})
	cmd.Flags().StringVar(&named, "board", "", "the `board`, if there are several")
	return cmd
}

func (v *invocation) taskReaders() []*cobra.Command {
	return []*cobra.Command{
		v.kanbanVerb("show ID", "Show a task, its result, and why it cannot start", "show ID", 1, 1, v.onTask(v.showTask)),
		v.kanbanVerb("run ID [RUN]", "Show a task's last run, or another, with the prompt and tools that it was given", "run ID", 1, 2, v.onTask(v.showTaskRun)),
		v.kanbanVerb("transcript ID [RUN]", "Show the transcript of a task's last run, or of another", "transcript ID", 1, 2, v.onTask(v.showTaskTranscript)),
	}
}

func (v *invocation) showTask(_ context.Context, t kanban.Task, _ []string) error {
	v.printFields("task", t.ID+" on "+t.Board, "title", t.Title, "status", string(t.Status), "not started", t.Waiting, "assignee", t.Assignee, "reviewer", t.Reviewer,
		"priority", number(t.Priority), "role", string(t.Role), "skills", strings.Join(t.Skills, ", "), "made", timestamp(t.CreatedAt)+" by "+t.CreatedBy,
		"needed by", strings.Join(t.Children, ", "))
	for _, parent := range t.Parents {
		v.printFields("after", fmt.Sprintf("%s %s (%s)", parent.ID, brief(parent.Title, 60), parent.Status))
	}
	for _, file := range t.Artifacts {
		v.printFields("file", fmt.Sprintf("%s, %d bytes", file.Name, file.Size))
	}
	for _, run := range t.Runs {
		v.printFields("run", fmt.Sprintf("%s %s by %s: %s %s", run.ID, timestamp(run.StartedAt), run.Profile, run.Outcome, brief(cmp.Or(run.Error, run.Note), 80)))
	}
	v.printPassage("Details", t.Body)
	for _, comment := range t.Comments {
		v.printPassage(comment.Actor+" at "+timestamp(comment.At), comment.Text)
	}
	v.printPassage("Reason", t.Reason)
	v.printPassage("Result", t.Summary)
	v.result(t)
	return nil
}

func taskRunPath(task kanban.Task, args []string) (string, error) {
	if len(args) > 0 {
		return taskPath(task, "runs", args[0]), nil
	}
	if len(task.Runs) == 0 {
		return "", fmt.Errorf("task %s has not run yet; `bulkhead kanban show %[1]s` says why", task.ID)
	}
	return taskPath(task, "runs", task.Runs[len(task.Runs)-1].ID), nil
}

func (v *invocation) showTaskRun(ctx context.Context, task kanban.Task, args []string) error {
	path, err := taskRunPath(task, args)
	if err != nil {
		return err
	}
	var run kanban.TaskRun
	if err := v.api.get(ctx, path, &run); err != nil {
		return err
	}
	v.printFields("run", run.ID, "outcome", run.Outcome, "profile", run.Profile, "role", string(run.Role), "started", timestamp(run.StartedAt),
		"heartbeat", timestamp(run.HeartbeatAt), "note", run.Note, "tools", strings.Join(run.Tools, ", "))
	v.printPassage("Error", run.Error)
	v.printPassage("Summary", run.Summary)
	v.printPassage("System prompt", run.SystemPrompt)
	v.result(run)
	return nil
}

func (v *invocation) showTaskTranscript(ctx context.Context, task kanban.Task, args []string) error {
	path, err := taskRunPath(task, args)
	if err != nil {
		return err
	}
	return v.printTranscript(ctx, path+"/transcript")
}

func (v *invocation) newTaskDownload() *cobra.Command {
	var dir string
	cmd := v.kanbanVerb("download ID [FILE]", "Save a task's files, or one of them, overwriting none", "download ID --to reports", 1, 2,
		v.onTask(func(ctx context.Context, task kanban.Task, names []string) error {
			if len(names) == 0 {
				for _, file := range task.Artifacts {
					names = append(names, file.Name)
				}
			}
			if len(names) == 0 {
				return fmt.Errorf("task %s has no files", task.ID)
			}
			var saved []string
			for _, name := range names {
				path, err := v.api.save(ctx, taskPath(task, "artifacts", name), dir, name)
				if err != nil {
					return err
				}
				v.line("%s", path)
				saved = append(saved, path)
			}
			v.result(page[string]{Items: saved})
			return nil
		}))
	cmd.Flags().StringVar(&dir, "to", ".", "the `folder` to save in")
	return cmd
}
