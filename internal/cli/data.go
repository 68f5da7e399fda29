package cli

import "github.com/spf13/cobra"

func (v *invocation) dataVerbs() []*cobra.Command { return nil }
