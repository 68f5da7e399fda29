// Package cost measures the real binary against the fakes, and checks that no turn reads a table that grows.
// tools/bench runs the benchmarks.
package cost

import (
	"os"
	"testing"

	"bulkhead/internal/e2e"
)

func TestMain(m *testing.M) { os.Exit(e2e.Run(m)) }
