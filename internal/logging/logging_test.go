package logging_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"bulkhead/internal/logging"
)

func TestALineNamesItsProfileAndHoldsNoSecretWhereverItWasPut(t *testing.T) {
	const secret = `can"ary`
	for asJSON, naming := range map[bool]string{true: `"profile":"acme"`, false: "profile=acme"} {
		var out strings.Builder
		log := logging.New(logging.Options{
			Output: &out, JSON: asJSON,
			Profile: func(context.Context) string { return "acme" },
			Scrub:   strings.NewReplacer(secret, "[redacted]").Replace,
		})
		log.With("kept", secret).InfoContext(t.Context(), "message "+secret, "error", errors.New(secret), "list", []string{secret},
			slog.Group("group", "inner", secret), "struct", struct{ field string }{secret})
		if line := out.String(); strings.Count(line, "[redacted]") != 6 || strings.Contains(line, "ary") || !strings.Contains(line, naming) {
			t.Errorf("logged %s", line)
		}
	}
}
