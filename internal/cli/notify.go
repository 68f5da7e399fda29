package cli

import (
	"context"
	"net/http"

	"github.com/spf13/cobra"
)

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
