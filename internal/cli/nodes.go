package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"bulkhead/internal/cluster"
)

const namesShown = 8

func (v *invocation) newNodes() *cobra.Command {
	cmd := &cobra.Command{
		Use: "nodes", Short: "Show the servers on the database, and which profiles each runs",
		Example: "  bulkhead nodes\n  bulkhead nodes --all", Args: takes(0, 0),
	}
	all := cmd.Flags().Bool("all", false, "name every profile")
	cmd.RunE = v.run(func(ctx context.Context, _ []string) error {
		var found struct {
			Items []cluster.NodeStatus `json:"items"`
		}
		if err := v.api.get(ctx, apiPath("nodes"), &found); err != nil {
			return err
		}
		if v.api.offline { // this command is no server
			found.Items = slices.DeleteFunc(found.Items, func(n cluster.NodeStatus) bool { return n.Self })
		}
		printTable(v.printer, found.Items, "No server is running.", "NODE\tSTATE\tVERSION\tSTARTED\tLAST SEEN\tHOLDS\tPROFILES", func(n cluster.NodeStatus) []string {
			names := strings.Join(n.Profiles, " ")
			if !*all && len(n.Profiles) > namesShown {
				names = fmt.Sprintf("%s and %d more", strings.Join(n.Profiles[:namesShown], " "), len(n.Profiles)-namesShown)
			}
			return []string{n.Name, n.State, n.Version, timestamp(n.StartedAt), timestamp(n.SeenAt), number(len(n.Profiles)), names}
		})
		v.result(found)
		return nil
	})
	return cmd
}
