package console_test

import "testing"

func board(t *testing.T, _ *world) { t.Skip() }
