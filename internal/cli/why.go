package cli

import "github.com/spf13/cobra"

func (v *invocation) newWhy() *cobra.Command { return &cobra.Command{Use: "why", Hidden: true} }
