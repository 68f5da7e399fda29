package cli

import "github.com/spf13/cobra"

func (v *invocation) newDoctor() *cobra.Command { return &cobra.Command{Use: "doctor", Hidden: true} }
