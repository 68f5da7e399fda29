package cli

import (
	"cmp"
	"context"
	"net/url"

	"github.com/spf13/cobra"

	"bulkhead/internal/audit"
)

func (v *invocation) newAudit() *cobra.Command {
	var profile string
	cmd := &cobra.Command{
		Use: "audit", Short: "Show changes and refusals, newest first", Example: "  bulkhead audit\n  bulkhead audit --profile acme --limit 0 --json",
		Args: takes(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
	}
	limit := limitFlag(cmd)
	cmd.RunE = v.run(func(ctx context.Context, _ []string) error { return v.audit(ctx, profile, int(*limit)) })
	cmd.Flags().StringVar(&profile, "profile", "", "only this `profile`'s entries")
	completeFlag(cmd, "profile", v.completeProfile)
	return cmd
}

func (v *invocation) audit(ctx context.Context, profile string, limit int) error {
	info, err := v.api.server(ctx)
	if err != nil {
		return err
	}
	path := apiPath("audit") + "?profile=" + url.QueryEscape(profile)
	if info.Token.Role.Bound() {
		path = profilePath(cmp.Or(profile, info.Token.Profile), "audit")
	}
	found, err := list[audit.Entry](ctx, v.api, path, limit)
	if err != nil {
		return err
	}
	printTable(v.printer, found.Items, "The audit log has no such entry.", "TIME\tACTOR\tACTION\tPROFILE\tOUTCOME\tTARGET", func(e audit.Entry) []string {
		return []string{timestamp(e.At), e.Actor + " " + e.Address, e.Action, e.Profile, string(e.Outcome) + " " + e.Code, e.Target}
	})
	v.noteOlder(found.Next)
	v.result(found)
	return nil
}

func limitFlag(cmd *cobra.Command) *uint32 {
	return cmd.Flags().Uint32("limit", 50, "show at most this `number` of entries; 0 is all")
}

func (v *invocation) noteOlder(next *string) {
	if next != nil && !v.json {
		v.note("There are older entries; raise --limit to see them.")
	}
}
