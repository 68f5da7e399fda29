package cli

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"bulkhead/gateway"
)

func (v *invocation) newDeliveries() *cobra.Command {
	states := []string{"streaming", "pending", "sent", "unknown", "failed"}
	cmd := &cobra.Command{
		Use: "deliveries PROFILE", Short: "Show what a profile's bots have sent or still owe, or try what failed again",
		Example: "  bulkhead deliveries acme\n  bulkhead deliveries acme --state failed\n  bulkhead deliveries acme --retry 42\n  bulkhead deliveries acme --retry failed --new-bot",
		Args:    takes(1, 1), ValidArgsFunction: v.completeProfile,
	}
	limit, state := limitFlag(cmd), cmd.Flags().String("state", "", "only this `state`: "+strings.Join(states, ", "))
	completeFlag(cmd, "state", oneOf(states...))
	retry := cmd.Flags().String("retry", "", "`which` to try again, from the part that did not arrive: a SEQ, failed, unknown or all")
	completeFlag(cmd, "retry", oneOf("failed", "unknown", "all"))
	newBot := cmd.Flags().Bool("new-bot", false, "with --retry: let the profile's present bot send what belonged to an earlier one")
	cmd.RunE = v.run(func(ctx context.Context, args []string) error {
		switch retrying := cmd.Flags().Changed("retry"); {
		case retrying && *state != "":
			return usagef("--state is for the list; to try one state again, give it to --retry")
		case retrying:
			return v.retryDeliveries(ctx, args[0], *retry, *newBot)
		case *newBot:
			return usagef("--new-bot needs --retry")
		case *state != "" && !slices.Contains(states, *state):
			return usagef("--state is one of %s", strings.Join(states, ", "))
		}
		return showList(ctx, v, profilePath(args[0], "deliveries")+"?state="+*state, int(*limit), "There is no such delivery.", "SEQ\tCREATED\tTO\tSTATE\tPARTS SENT\tNOTE", deliveryRow)
	})
	return cmd
}

func (v *invocation) retryDeliveries(ctx context.Context, profile, which string, newBot bool) error {
	query := "?new_bot=" + strconv.FormatBool(newBot)
	path := profilePath(profile, "deliveries", "retry") + query
	switch seq, err := strconv.ParseInt(which, 10, 64); {
	case err == nil && seq > 0:
		path = profilePath(profile, "deliveries", number(seq), "retry") + query
	case which == "failed" || which == "unknown":
		path += "&state=" + which
	case which != "all":
		return usagef("--retry takes failed, unknown, all or a SEQ from the list, not %q", which)
	}
	var retried gateway.Retried
	if err := v.api.call(ctx, http.MethodPost, path, nil, &retried); err != nil {
		return err
	}
	v.line("Deliveries queued again: %d.", retried.Queued)
	if retried.OtherBot > 0 {
		v.warn("left out because they belong to an earlier bot: %d; add --new-bot to send them through the present one", retried.OtherBot)
	}
	if retried.More {
		v.warn("there are more; run the command again")
	}
	if v.api.offline && retried.Queued > 0 {
		v.warn("no server is running, so they will be sent when one starts")
	}
	v.result(retried)
	return nil
}

func deliveryRow(d gateway.Delivery) []string {
	note := d.Error
	if d.MayDuplicate {
		note += " (may have arrived twice)"
	}
	if d.State == "pending" && !d.NotBefore.IsZero() {
		note += " (next try at " + timestamp(d.NotBefore) + ")"
	}
	return []string{number(d.Seq), timestamp(d.CreatedAt), strings.TrimSuffix(d.Platform+":"+d.Chat+":"+d.Thread, ":"), d.State, number(d.PartsSent), note}
}
