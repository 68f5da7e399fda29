package console_test

import "testing"

func firstRun(t *testing.T, _ *world) { t.Skip() }
