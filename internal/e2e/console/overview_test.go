package console_test

import "testing"

func overview(t *testing.T, _ *world) { t.Skip() }
