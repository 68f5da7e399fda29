package cli

import (
	"context"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"bulkhead/internal/usage"
)

type usageFlags struct {
	from, to string
	by       []string
	csv      bool
}

func (v *invocation) newUsage() *cobra.Command {
	var flags usageFlags
	cmd := &cobra.Command{
		Use: "usage [PROFILE]", Short: "Show the tokens and money spent on models",
		Example: "  bulkhead usage\n  bulkhead usage acme --by day,person\n  bulkhead usage --from 2026-03 --to 2026-03 --by profile --csv > march.csv",
		Args:    takes(0, 1), ValidArgsFunction: v.completeProfile,
		RunE: v.run(func(ctx context.Context, args []string) error { return v.usage(ctx, args, flags) }),
	}
	cmd.Flags().StringVar(&flags.from, "from", "", "the first `day` (2026-03-01) or month (2026-03), in each profile's time zone")
	cmd.Flags().StringVar(&flags.to, "to", "", "the last `day` or month, which is included")
	cmd.Flags().StringSliceVar(&flags.by, "by", nil, "the `groups`, of "+strings.Join(usage.Groups(), ", ")+" (default "+usage.DefaultGrouping+")")
	cmd.Flags().BoolVar(&flags.csv, "csv", false, "print CSV, with exact costs and no row of totals")
	completeFlag(cmd, "by", oneOf(usage.Groups()...))
	return cmd
}

func (v *invocation) usage(ctx context.Context, args []string, flags usageFlags) error {
	if flags.csv && v.json {
		return usagef("choose one of --csv and --json")
	}
	by := strings.Join(flags.by, ",")
	query, err := usage.ParseQuery(flags.from, flags.to, by)
	if err != nil {
		return usageError{err}
	}
	path, err := v.usagePath(ctx, args)
	if err != nil {
		return err
	}
	found, err := list[usage.Row](ctx, v.api, path+"?"+url.Values{"from": {flags.from}, "to": {flags.to}, "by": {by}}.Encode(), 0)
	if err != nil {
		return err
	}
	groups, rows, total := query.By(), found.Items, usage.Total(found.Items)
	if flags.csv {
		v.print(usageCSV(groups, rows))
		return nil
	}
	var lines [][]string
	for _, row := range rows {
		lines = append(lines, append(usageCells(groups, row), costCell(row)))
	}
	if len(rows) > 0 {
		lines = append(lines, append(usageCells(groups, total), costCell(total)))
		lines[len(rows)][0] = "TOTAL"
	}
	heading := strings.ToUpper(strings.Join(groups, "\t")) + "\tCALLS\tINPUT\tOUTPUT\tCACHED\tCACHE WRITES\tCOST"
	printTable(v.printer, lines, "No model call was made in that time.", heading, func(cells []string) []string { return cells })
	v.result(map[string]any{"items": rows, "next": nil, "total": total})
	return nil
}

// costCell does not call a model with no price free.
func costCell(r usage.Row) string {
	if r.CostUSD == 0 {
		return "-"
	}
	return usage.Dollars(r.CostUSD)
}

// usagePath takes a token that is bound to a profile to mean that profile.
func (v *invocation) usagePath(ctx context.Context, args []string) (string, error) {
	if len(args) > 0 {
		return profilePath(args[0], "usage"), nil
	}
	info, err := v.api.server(ctx)
	if info.Token.Role.Bound() {
		return profilePath(info.Token.Profile, "usage"), err
	}
	return apiPath("usage"), err
}

// usageCells returns a row's groups and counts.
func usageCells(groups []string, r usage.Row) (cells []string) {
	keys := map[string]string{"month": r.Month, "day": r.Day, "profile": r.Profile, "model": r.Model, "kind": r.Kind, "person": r.Person}
	for _, group := range groups {
		cells = append(cells, keys[group])
	}
	return append(cells, number(r.Calls), number(r.InputTokens), number(r.OutputTokens), number(r.CachedTokens), number(r.CacheWriteTokens))
}

func usageCSV(groups []string, rows []usage.Row) string {
	records := [][]string{append(groups[:len(groups):len(groups)], "calls", "input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens", "cost_usd")}
	for _, row := range rows {
		cells := usageCells(groups, row)
		records = append(records, append(cells, strconv.FormatFloat(row.CostUSD, 'f', -1, 64)))
	}
	return asCSV(records)
}
