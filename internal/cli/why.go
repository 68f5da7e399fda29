package cli

import (
	"context"
	"net/url"

	"github.com/spf13/cobra"

	"bulkhead/gateway"
)

func (v *invocation) newWhy() *cobra.Command {
	return &cobra.Command{
		Use: "why PROFILE CHAT", Short: "Say why a chat's last message got no reply, and what to do",
		Example: "  bulkhead why acme telegram:1001\n  bulkhead why acme telegram:-1002003:36",
		Args:    takes(2, 2), ValidArgsFunction: v.completeProfile,
		RunE: v.run(func(ctx context.Context, args []string) error {
			var report gateway.ChatReport
			if err := v.api.get(ctx, profilePath(args[0], "why")+"?chat="+url.QueryEscape(args[1]), &report); err != nil {
				return err
			}
			v.printFate("last message", report.MessageFate)
			if report.LastTaken != nil {
				v.printFate("last one taken", *report.LastTaken)
			}
			if report.Channel.State != "" {
				v.line("%-16s%s; last contact: %s", "bot:", report.Channel.State, lastContact(report.Channel))
			}
			if report.Channel.Reason != "" {
				v.line("%-16s%s", "  cause:", oneLine(report.Channel.Reason))
			}
			if v.api.offline {
				v.warn("no server is running, so nothing is received, answered or sent")
			}
			v.result(report)
			return nil
		}),
	}
}

func (v *invocation) printFate(label string, fate gateway.MessageFate) {
	v.line("%-16s%s", label+":", fate.State)
	if !fate.ReceivedAt.IsZero() {
		v.line("%-16s%s", "  received:", timestamp(fate.ReceivedAt))
	}
	v.line("%-16s%s", "  cause:", oneLine(fate.Cause))
	if fate.Fix != "" {
		v.line("%-16s%s", "  fix:", oneLine(fate.Fix))
	}
}
