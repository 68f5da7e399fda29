package console_test

import "testing"

func upkeep(t *testing.T, _ *world) { t.Skip() }
