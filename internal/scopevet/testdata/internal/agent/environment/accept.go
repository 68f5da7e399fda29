package environment

import (
	system "os"

	"golang.org/x/sys/unix"

	"bulkhead/internal/agent/environment/os"
)

func accepted(lookup func(string) string) []any {
	return []any{system.Expand("$KEY", lookup), os.Getenv("KEY"), unix.Getpid()}
}
