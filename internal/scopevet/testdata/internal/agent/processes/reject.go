package processes

import (
	"os"
	run "os/exec"
	"syscall"

	"golang.org/x/sys/execabs"
	"golang.org/x/sys/unix"
)

var _ = []any{
	run.Command("sh"),    // want `exec.Command is for subprocesses.*: start them through internal/sandbox`
	run.Cmd{Path: "sh"},  // want `exec.Cmd`
	execabs.Command,      // want `execabs.Command`
	os.StartProcess,      // want `os.StartProcess`
	syscall.StartProcess, // want `syscall.StartProcess`
	syscall.Exec,         // want `syscall.Exec`
	syscall.ForkExec,     // want `syscall.ForkExec`
	unix.Exec,            // want `unix.Exec`
}
