package cli

import (
	"cmp"
	"context"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"bulkhead/internal/audit"
)

func (v *invocation) newAudit() *cobra.Command {
	var profile string
	var csv bool
	cmd := &cobra.Command{
		Use: "audit", Short: "Show changes and refusals, newest first", Example: "  bulkhead audit\n  bulkhead audit --profile acme --csv > acme.csv",
		Args: takes(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
	}
	limit := limitFlag(cmd)
	cmd.RunE = v.run(func(ctx context.Context, _ []string) error {
		if csv && !cmd.Flags().Changed("limit") { // an export must not end early unasked
			*limit = 0
		}
		return v.audit(ctx, profile, int(*limit), csv)
	})
	cmd.Flags().BoolVar(&csv, "csv", false, "print CSV, with times in UTC, and every entry unless --limit is given")
	cmd.Flags().StringVar(&profile, "profile", "", "only this `profile`'s entries")
	completeFlag(cmd, "profile", v.completeProfile)
	return cmd
}

func (v *invocation) audit(ctx context.Context, profile string, limit int, csv bool) error {
	if csv && v.json {
		return usagef("choose one of --csv and --json")
	}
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
	if csv {
		v.print(auditCSV(found.Items))
		v.noteOlder(found.Next)
		return nil
	}
	printTable(v.printer, found.Items, "The audit log has no such entry.", "TIME\tACTOR\tACTION\tPROFILE\tOUTCOME\tTARGET", func(e audit.Entry) []string {
		return []string{timestamp(e.At), e.Actor + " " + e.Address, e.Action, e.Profile, string(e.Outcome) + " " + e.Code, e.Target}
	})
	v.noteOlder(found.Next)
	v.result(found)
	return nil
}

func auditCSV(entries []audit.Entry) string {
	records := [][]string{{"seq", "at", "actor", "address", "action", "profile", "target", "outcome", "code"}}
	for _, e := range entries {
		records = append(records, []string{number(e.ID), e.At.UTC().Format(time.RFC3339), e.Actor, e.Address, e.Action, e.Profile, e.Target, string(e.Outcome), e.Code})
	}
	return asCSV(records)
}
