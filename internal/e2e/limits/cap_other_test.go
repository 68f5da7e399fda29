//go:build !linux

package limits

import (
	"testing"
	"time"
)

func capMemory(t *testing.T, _ int) { t.Skip("only Linux caps another process's memory") }

func (*trial) peakMemory() (resident, mapped int) { return 0, 0 }

func (*trial) cpuTime() time.Duration { return 0 }
