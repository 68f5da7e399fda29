package cli

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/spf13/cobra"
)

func (v *invocation) newConsole() *cobra.Command {
	return &cobra.Command{
		Use: "console", Short: "Print a one-time link that signs in to the web console", Example: "  bulkhead console", Args: takes(0, 0),
		RunE: v.run(func(ctx context.Context, _ []string) error {
			var link struct {
				Path      string `json:"path"`
				PublicURL string `json:"public_url"`
			}
			if err := v.api.call(ctx, http.MethodPost, apiPath("console", "links"), nil, &link); err != nil {
				return err
			}
			if v.api.offline {
				return errors.New("no server is running; start one with `" + v.api.commandLine("serve") + "`, which prints a link")
			}
			address := cmp.Or(link.PublicURL, v.api.url) + link.Path
			v.line("%s", address)
			v.result(map[string]string{"url": address})
			return nil
		}),
	}
}
