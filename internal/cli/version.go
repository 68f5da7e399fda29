package cli

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func (v *invocation) newVersion() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print this command's version; status has the server's", Example: "  bulkhead version",
		Args: takes(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		Run: func(*cobra.Command, []string) {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			v.line("bulkhead %s (%s, %s)", version(), runtime.Version(), platform)
			v.result(map[string]string{"version": version(), "go": runtime.Version(), "platform": platform})
		},
	}
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}
