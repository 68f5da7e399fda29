package console_test

import "testing"

func settings(t *testing.T, _ *world) { t.Skip() }
