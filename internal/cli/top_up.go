package cli

import (
	"context"
	"net/http"

	"github.com/spf13/cobra"

	"bulkhead/internal/usage"
)

func (v *invocation) newTopUp() *cobra.Command {
	return &cobra.Command{
		Use: "topup PROFILE AMOUNT [PERSON|month]", Short: "Add to a budget, for today or this month only",
		Example: "  bulkhead topup acme 2usd\n  bulkhead topup acme 500k month\n  bulkhead topup homework 20k telegram:1003",
		Args:    takes(2, 4), ValidArgsFunction: v.completeProfile,
		RunE: v.run(func(ctx context.Context, args []string) error {
			asked, err := usage.ParseTopUp(args[1:])
			if err != nil {
				return usageError{err}
			}
			var done usage.ToppedUp
			if err := v.api.call(ctx, http.MethodPost, profilePath(args[0], "top-ups"), asked, &done); err != nil {
				return err
			}
			v.line("%s", done.Text)
			v.result(done)
			return nil
		}),
	}
}
