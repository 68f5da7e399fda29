package cli

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"bulkhead/kanban"
	"bulkhead/profiles"
)

const noBoards = "there is no board; an admin makes one with `bulkhead kanban board set NAME --members PROFILE,PROFILE`"

func (v *invocation) newBoard() *cobra.Command {
	return group(&cobra.Command{Use: "board", Short: "Set up, list and delete boards", Example: "  bulkhead kanban board set team --members lead,writer\n  bulkhead kanban board list"},
		v.newBoardSet(), v.newBoardDelete(),
		v.kanbanVerb("list", "List the boards", "board list", 0, 0, v.listBoards),
		v.kanbanVerb("show BOARD", "Show a board's members and settings", "board show team", 1, 1, func(ctx context.Context, args []string) error {
			return v.callBoard(ctx, http.MethodGet, args[0], nil)
		}))
}

func (v *invocation) newBoardSet() *cobra.Command {
	var asked kanban.BoardSettings
	var add, remove []string
	var cmd *cobra.Command
	cmd = v.kanbanVerb("set BOARD", "Make a board, or change the settings that the flags name", "board set team --members lead,writer --orchestrator lead", 1, 1,
		func(ctx context.Context, args []string) error {
			var board kanban.Board
			given := cmd.Flags().Changed
			if err := v.api.get(ctx, apiPath("boards", args[0]), &board); statusOf(err) == http.StatusNotFound && !given("members") && !given("add") {
				return usagef("there is no board %q yet; to make it, name its --members", args[0])
			} else if err != nil && statusOf(err) != http.StatusNotFound {
				return err
			}
			s := board.BoardSettings
			if given("members") {
				s.Members = asked.Members
			}
			s.Members = append(append([]string{}, s.Members...), add...)
			for i, name := range s.Members {
				s.Members[i] = strings.TrimSpace(name)
			}
			for _, name := range remove {
				if !slices.Contains(s.Members, name) {
					return usagef("%q is not a member of the board", name)
				}
				s.Members = slices.DeleteFunc(s.Members, func(member string) bool { return member == name })
			}
			if given("orchestrator") || !slices.Contains(s.Members, s.Orchestrator) {
				s.Orchestrator = asked.Orchestrator
			}
			if given("description") {
				s.Description = asked.Description
			}
			for flag, zero := range map[string]bool{
				"claim-ttl": asked.ClaimTTL == 0, "max-runtime": asked.MaxRuntime == 0, "failure-limit": asked.FailureLimit == 0, "max-running": asked.MaxRunning == 0,
			} {
				if given(flag) && zero {
					return usagef("--%s must be more than 0", flag)
				}
			}
			s.WorkerRole, s.ClaimTTL, s.MaxRuntime = cmp.Or(asked.WorkerRole, s.WorkerRole), cmp.Or(asked.ClaimTTL, s.ClaimTTL), cmp.Or(asked.MaxRuntime, s.MaxRuntime)
			s.FailureLimit, s.MaxRunning = cmp.Or(asked.FailureLimit, s.FailureLimit), cmp.Or(asked.MaxRunning, s.MaxRunning)
			return v.callBoard(ctx, http.MethodPut, args[0], s)
		})
	flags := cmd.Flags()
	flags.StringSliceVar(&asked.Members, "members", nil, "all of its `profiles`, with commas between")
	flags.StringSliceVar(&add, "add", nil, "`profiles` that join")
	flags.StringSliceVar(&remove, "remove", nil, "`profiles` that leave")
	flags.StringVar(&asked.Description, "description", "", "what the board is for")
	flags.StringVar(&asked.Orchestrator, "orchestrator", "", "the `member` whose model splits the tasks in triage")
	flags.StringVar((*string)(&asked.WorkerRole), "worker-role", "", "the highest `role` that tasks run with: owner (at first), member or guest")
	flags.Func("claim-ttl", "the `duration` of a claim without a heartbeat (at first 1m)", readDuration(&asked.ClaimTTL))
	flags.Func("max-runtime", "the longest `duration` of one run (at first 4h)", readDuration(&asked.MaxRuntime))
	flags.IntVar(&asked.FailureLimit, "failure-limit", 0, "failures in a row that block a task (at first 2)")
	flags.IntVar(&asked.MaxRunning, "max-running", 0, "tasks that run at once (at first 32)")
	completeFlag(cmd, "worker-role", oneOf("owner", "member", "guest"))
	return cmd
}

func readDuration(into *profiles.Duration) func(string) error {
	return func(text string) error { return into.UnmarshalText([]byte(text)) }
}

func (v *invocation) callBoard(ctx context.Context, method, name string, body any) error {
	var b kanban.Board
	if err := v.api.call(ctx, method, apiPath("boards", name), body, &b); err != nil {
		return err
	}
	v.printFields("board", b.Name, "description", b.Description, "members", cmp.Or(strings.Join(b.Members, ", "), "none"), "orchestrator", b.Orchestrator,
		"worker role", string(b.WorkerRole), "claim TTL", b.ClaimTTL.String(), "max runtime", b.MaxRuntime.String(),
		"failure limit", number(b.FailureLimit), "max running", number(b.MaxRunning))
	v.result(b)
	return nil
}

func (v *invocation) listBoards(ctx context.Context, _ []string) error {
	return showList(ctx, v, apiPath("boards"), 0, "T"+noBoards[1:]+".", "BOARD\tMEMBERS\tORCHESTRATOR\tDESCRIPTION", func(b kanban.Board) []string {
		return []string{b.Name, brief(strings.Join(b.Members, ","), 60), b.Orchestrator, brief(b.Description, 60)}
	})
}

func (v *invocation) newBoardDelete() *cobra.Command {
	var yes bool
	cmd := v.kanbanVerb("delete BOARD", "Delete a board with its tasks and their files", "board delete team --yes", 1, 1, func(ctx context.Context, args []string) error {
		if !yes {
			return usagef("this deletes every task of the board for good; add --yes to do it")
		}
		return v.remove(ctx, apiPath("boards", args[0]), args[0], "deleted")
	})
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "confirm it")
	return cmd
}
