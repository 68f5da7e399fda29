package cli

import "github.com/spf13/cobra"

func (v *invocation) newPairing() *cobra.Command { return &cobra.Command{Use: "pairing", Hidden: true} }
