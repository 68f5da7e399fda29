package cli

import (
	"context"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"bulkhead/internal/approvals"
)

func (v *invocation) newApproval() *cobra.Command {
	var session, always bool
	approve := v.profileVerb("approve PROFILE ID", "Let a waiting command run, this once unless a flag says more",
		"approval approve acme k3m5x7q2w4e6r2t5\n  bulkhead approval approve acme k3m5x7q2w4e6r2t5 --always", 2,
		func(ctx context.Context, args []string) error {
			switch {
			case session && always:
				return usagef("give --session or --always, not both")
			case session:
				return v.decide(ctx, args, approvals.Session)
			case always:
				return v.decide(ctx, args, approvals.Always)
			}
			return v.decide(ctx, args, approvals.Once)
		})
	approve.Flags().BoolVar(&session, "session", false, "do not ask about exactly this command again in that conversation")
	approve.Flags().BoolVar(&always, "always", false, "do not ask about exactly this command again")
	return group(&cobra.Command{Use: "approval", Short: "Approve or deny dangerous commands", Example: "  bulkhead approval list acme\n  bulkhead approval approve acme k3m5x7q2w4e6r2t5"},
		v.profileVerb("list PROFILE", "Show the commands that wait for an owner, the oldest first", "approval list acme", 1, v.listApprovals),
		approve,
		v.profileVerb("deny PROFILE ID", "Refuse a waiting command", "approval deny acme k3m5x7q2w4e6r2t5", 2,
			func(ctx context.Context, args []string) error { return v.decide(ctx, args, approvals.Deny) }),
		v.profileVerb("standing PROFILE", "Show what is approved for a session or always", "approval standing acme", 1, v.listStanding),
		v.profileVerb("revoke PROFILE ID", "Revoke a standing approval, so that its command asks again", "approval revoke acme 5f0c1b7e9a3d4c62b8e17f04a9d3c6e2", 2, v.revokeStanding))
}

// listApprovals prints no table, since a command must be read whole.
func (v *invocation) listApprovals(ctx context.Context, args []string) error {
	found, err := list[approvals.Approval](ctx, v.api, profilePath(args[0], "approvals"), 0)
	if err != nil {
		return err
	}
	slices.SortStableFunc(found.Items, func(a, b approvals.Approval) int { return a.CreatedAt.Compare(b.CreatedAt) })
	for _, a := range found.Items {
		v.line("%s  %s for %s in the session %s, until %s", a.ID, a.Tool, a.Person, oneLine(a.Session.Name), timestamp(a.ExpiresAt))
		v.line("%s%s\n", approvals.Show(a.Subject), approvals.Explain(a.Reasons))
	}
	if len(found.Items) == 0 && !v.json {
		v.note("Nothing is waiting for approval.")
	}
	v.result(found)
	return nil
}

func (v *invocation) decide(ctx context.Context, args []string, decision approvals.Decision) error {
	var decided approvals.Approval
	if err := v.api.call(ctx, http.MethodPost, profilePath(args[0], "approvals", args[1]), map[string]any{"decision": decision}, &decided); err != nil {
		return err
	}
	v.line("%s: %s", decided.ID, decision.Told())
	if v.api.offline {
		v.note("No server is running, so the turn goes on when one starts.")
	}
	v.result(decided)
	return nil
}

func (v *invocation) listStanding(ctx context.Context, args []string) error {
	found, err := list[approvals.Standing](ctx, v.api, profilePath(args[0], "standing-approvals"), 0)
	if err != nil {
		return err
	}
	slices.SortStableFunc(found.Items, func(a, b approvals.Standing) int { return a.CreatedAt.Compare(b.CreatedAt) })
	for _, s := range found.Items {
		where := "always"
		if s.Session != "" {
			where = "in the session " + s.Session
		}
		v.line("%s  %s for %s %s, granted by %s at %s\n%s", s.ID, s.Tool, s.Holder, where, s.GrantedBy, timestamp(s.CreatedAt), approvals.Show(s.Subject))
	}
	if len(found.Items) == 0 && !v.json {
		v.note("There is no standing approval.")
	}
	v.result(found)
	return nil
}

func (v *invocation) revokeStanding(ctx context.Context, args []string) error {
	return v.remove(ctx, profilePath(args[0], "standing-approvals", args[1]), args[1], "revoked")
}
