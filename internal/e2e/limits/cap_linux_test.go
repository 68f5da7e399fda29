package limits

import (
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// raced reports whether the server has the race detector, which multiplies its memory and time.
func raced() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// capMemory has the kernel refuse the process more writable memory, which ends a Go program. It needs no privilege.
func capMemory(t *testing.T, pid int) {
	t.Helper()
	if raced() {
		t.Skip("the race detector needs more memory than the cap")
	}
	if err := unix.Prlimit(pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: memoryCap, Max: memoryCap}, nil); err != nil {
		t.Fatal(err)
	}
}

// procNumber reads the field at an index after a label, in one of the server's files under /proc.
func (x *trial) procNumber(file, label string, index int) int {
	x.Helper()
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", x.server.PID(), file))
	_, rest, found := strings.Cut(string(data), label)
	if !found {
		x.Fatalf("the server is gone: %v", err)
	}
	number, err := strconv.Atoi(strings.Fields(rest)[index])
	x.must(err)
	return number
}

// peakMemory returns the most that has been resident, and what counts against the cap, which Go never gives back.
func (x *trial) peakMemory() (resident, mapped int) {
	return x.procNumber("status", "VmHWM:", 0) * kib, x.procNumber("status", "VmData:", 0) * kib
}

func (x *trial) cpuTime() time.Duration {
	const user, system, tick = 11, 12, 10 * time.Millisecond
	return time.Duration(x.procNumber("stat", ") ", user)+x.procNumber("stat", ") ", system)) * tick
}
