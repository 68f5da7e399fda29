package cli

import (
	"context"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"bulkhead/gateway"
)

func (v *invocation) newPairing() *cobra.Command {
	var role string
	approve := v.profileVerb("approve PROFILE CODE", "Let in the stranger who has a code", "pairing approve acme K7M2XQ4P --role member", 2, func(ctx context.Context, args []string) error {
		if !slices.Contains([]string{"guest", "member", "owner"}, role) {
			return usagef("--role takes guest, member or owner")
		}
		return v.decidePairing(ctx, args[0], "approve", map[string]string{"code": args[1], "role": role})
	})
	approve.Flags().StringVar(&role, "role", "guest", "their `role`: guest, member or owner")
	return group(&cobra.Command{Use: "pairing", Short: "Let strangers use a profile's bots", Example: "  bulkhead pairing list acme\n  bulkhead pairing approve acme K7M2XQ4P"},
		v.profileVerb("list PROFILE", "Show who is paired, and who has asked", "pairing list acme", 1, v.listPairings),
		approve,
		v.profileVerb("deny PROFILE CODE", "Turn a stranger away, with no new code for a day", "pairing deny acme K7M2XQ4P", 2, func(ctx context.Context, args []string) error {
			return v.decidePairing(ctx, args[0], "deny", map[string]string{"code": args[1]})
		}),
		v.profileVerb("revoke PROFILE PERSON", "End a pairing at once, or forget a request or a denial", "pairing revoke acme telegram:1001", 2, v.revokePairing))
}

func (v *invocation) listPairings(ctx context.Context, args []string) error {
	return showList(ctx, v, profilePath(args[0], "pairings"), 0, "Nobody is paired or waiting.", "PERSON\tSTATE\tROLE\tCODE\tASKED\tNAME", func(p gateway.Pairing) []string {
		return []string{p.Person, p.State, string(p.Role), p.Code, timestamp(p.CreatedAt), oneLine(p.Name)}
	})
}

func (v *invocation) decidePairing(ctx context.Context, profile, decision string, body map[string]string) error {
	var decided gateway.Pairing
	if err := v.api.call(ctx, http.MethodPost, profilePath(profile, "pairings", decision), body, &decided); err != nil {
		return err
	}
	if decided.Role == "" {
		v.line("%s: denied", decided.Person)
	} else {
		v.line("%s: approved as %s", decided.Person, decided.Role)
	}
	v.result(decided)
	return nil
}

func (v *invocation) revokePairing(ctx context.Context, args []string) error {
	return v.remove(ctx, profilePath(args[0], "pairings", args[1]), args[1], "revoked")
}
