package cli

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"bulkhead/gateway"
)

func (v *invocation) newDeliveries() *cobra.Command {
	states := []string{"pending", "sent", "unknown", "failed"}
	cmd := &cobra.Command{
		Use: "deliveries PROFILE", Short: "Show what a profile's bots have sent or still owe, newest first",
		Example: "  bulkhead deliveries acme\n  bulkhead deliveries acme --state failed",
		Args:    takes(1, 1), ValidArgsFunction: v.completeProfile,
	}
	limit, state := limitFlag(cmd), cmd.Flags().String("state", "", "only this `state`: "+strings.Join(states, ", "))
	completeFlag(cmd, "state", oneOf(states...))
	cmd.RunE = v.run(func(ctx context.Context, args []string) error {
		if *state != "" && !slices.Contains(states, *state) {
			return usagef("--state is one of %s", strings.Join(states, ", "))
		}
		found, err := list[gateway.Delivery](ctx, v.api, profilePath(args[0], "deliveries")+"?state="+*state, int(*limit))
		if err != nil {
			return err
		}
		printTable(v.printer, found.Items, "There is no such delivery.", "CREATED\tTO\tSTATE\tPARTS SENT\tNOTE", deliveryRow)
		v.noteOlder(found.Next)
		v.result(found)
		return nil
	})
	return cmd
}

func deliveryRow(d gateway.Delivery) []string {
	note := d.Error
	if d.MayDuplicate {
		note += " (may have arrived twice)"
	}
	if d.State == "pending" && !d.NotBefore.IsZero() {
		note += " (next try at " + timestamp(d.NotBefore) + ")"
	}
	return []string{timestamp(d.CreatedAt), strings.TrimSuffix(d.Platform+":"+d.Chat+":"+d.Thread, ":"), d.State, number(d.PartsSent), note}
}

func (v *invocation) newNotify() *cobra.Command {
	return &cobra.Command{
		Use: "notify PROFILE TEXT", Short: "Send a notice in Markdown to a profile's home chat", Example: `  bulkhead notify acme "The backup has **finished**."`,
		Args: takes(2, 2), ValidArgsFunction: v.completeProfile,
		RunE: v.run(func(ctx context.Context, args []string) error {
			if err := v.api.call(ctx, http.MethodPost, profilePath(args[0], "notices"), map[string]string{"text": args[1]}, nil); err != nil {
				return err
			}
			v.line("The notice is queued.")
			if v.api.offline {
				v.warn("no server is running, so it will be sent when one starts")
			}
			v.result(map[string]bool{"queued": true})
			return nil
		}),
	}
}
