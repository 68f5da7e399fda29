package cli

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"bulkhead/internal/tokens"
)

func (v *invocation) newToken() *cobra.Command {
	return group(&cobra.Command{Use: "token", Short: "Create, list and revoke API tokens", Example: "  bulkhead token create --role chat --profile acme\n  bulkhead token list"},
		v.newTokenCreate(),
		&cobra.Command{
			Use: "list", Short: "List the tokens, without their values", Example: "  bulkhead token list",
			Args: takes(0, 0), ValidArgsFunction: cobra.NoFileCompletions, RunE: v.run(v.listTokens),
		},
		&cobra.Command{
			Use: "revoke ID", Short: "Revoke a token and close its sockets", Example: "  bulkhead token revoke k3m5x7q2w4e6r2t5",
			Args: takes(1, 1), ValidArgsFunction: cobra.NoFileCompletions, RunE: v.run(v.revokeToken),
		})
}

func (v *invocation) newTokenCreate() *cobra.Command {
	roles := []string{"admin", "viewer", "metrics", "owner", "chat"}
	var role, profile, name string
	cmd := &cobra.Command{
		Use: "create --role ROLE", Short: "Create a token and print it, this once",
		Long: `Create a token and print it, this once.

  admin    everything
  viewer   status and settings, but no transcripts
  metrics  /metrics
  owner    one profile's chats and secrets, but not its document
  chat     its own sessions in one profile`,
		Example: "  bulkhead token create --role chat --profile acme --name website\n  bulkhead token create --role metrics > metrics.token",
		Args:    takes(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: v.run(func(ctx context.Context, _ []string) error {
			switch bound := tokens.Role(role).Bound(); {
			case !slices.Contains(roles, role):
				return usagef("--role is one of %s", strings.Join(roles, ", "))
			case bound != (profile != ""):
				return usagef("the roles owner and chat need --profile, and the others, which reach every profile, take none")
			}
			var issued struct {
				tokens.Token
				Value string `json:"token"`
			}
			if err := v.api.call(ctx, http.MethodPost, apiPath("tokens"), map[string]string{"role": role, "profile": profile, "name": name}, &issued); err != nil {
				return err
			}
			v.note("Created the %s token %s. Its value is shown only this once.", issued.Role, issued.ID)
			v.line("%s", issued.Value)
			v.result(issued)
			return nil
		}),
	}
	cmd.Flags().StringVar(&role, "role", "", "the `role`: "+strings.Join(roles, ", "))
	cmd.Flags().StringVar(&profile, "profile", "", "the `profile` of an owner or chat token")
	cmd.Flags().StringVar(&name, "name", "", "a `label` that says what it is for")
	completeFlag(cmd, "role", oneOf(roles...))
	completeFlag(cmd, "profile", v.completeProfile)
	return cmd
}

func (v *invocation) listTokens(ctx context.Context, _ []string) error {
	return showList(ctx, v, apiPath("tokens"), 0, "No token has been created.", "ID\tROLE\tPROFILE\tCREATED\tNAME", func(t tokens.Token) []string {
		return []string{t.ID, string(t.Role), t.Profile, timestamp(t.CreatedAt), t.Name}
	})
}

func (v *invocation) revokeToken(ctx context.Context, args []string) error {
	id := args[0]
	if strings.HasPrefix(id, "bh_") { // it would be written to the audit log
		return usagef("that is a token's value; give its id, from `bulkhead token list`")
	}
	return v.remove(ctx, apiPath("tokens", id), id, "revoked")
}
