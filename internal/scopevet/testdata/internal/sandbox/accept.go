package sandbox

import (
	"os"
	"os/exec"
	"syscall"
)

var _, _ = os.StartProcess, syscall.Exec

func Command() *exec.Cmd { return exec.Command("sh") }
