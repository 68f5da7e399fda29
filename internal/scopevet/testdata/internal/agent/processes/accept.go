package processes

import (
	"io"

	"bulkhead/internal/sandbox"
)

func accepted(out io.Writer) error {
	cmd := sandbox.Command()
	cmd.Stdout = out
	return cmd.Run()
}
