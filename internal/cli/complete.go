package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"bulkhead/profiles"
)

const completionTimeout = 2 * time.Second

// completeProfile completes a profile's name as the first argument. It asks only a running server:
// opening a folder is too much for a key press.
func (v *invocation) completeProfile(cmd *cobra.Command, args []string, prefix string) (names []string, _ cobra.ShellCompDirective) {
	if len(args) > 0 || v.api.chooseTarget(cmd.Flags()) != nil || v.api.folder != "" && !v.api.findServer() {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(cmd.Root().Context(), completionTimeout)
	defer cancel()
	found, _ := list[profileView](ctx, v.api, apiPath("profiles"), 0) // a shell has no place for an error
	for _, view := range found.Items {
		if profiles.ValidName(view.Name) && strings.HasPrefix(view.Name, prefix) {
			names = append(names, view.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	_ = cmd.RegisterFlagCompletionFunc(flag, complete) // fails only for a flag that is not declared
}

func oneOf(words ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}
