package e2e

import "os/exec"

var _ = exec.Command
