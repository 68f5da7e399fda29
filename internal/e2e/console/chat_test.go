package console_test

import "testing"

func chat(t *testing.T, _ *world) { t.Skip() }
