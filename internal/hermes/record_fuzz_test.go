package hermes

import (
	"encoding/json"
	"testing"
	"time"
)

func FuzzATimeIsOneThatCanBeStored(f *testing.F) {
	for _, seed := range []string{"1700000000.25", "2026-01-02 03:04:05", "2026-01-02T03:04+0100", "9999-12-31T23:59:59Z", "1e300", "NaN"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		at := record{"at": text}.time("at", time.FixedZone("east", 3600))
		if at.IsZero() {
			return
		}
		if _, err := json.Marshal(at); err != nil || at.Unix() < 0 {
			t.Errorf("%q became %v: %v", text, at, err)
		}
		if again := (record{"at": at.Format(time.RFC3339Nano)}).time("at", time.UTC); at.Unix() > 0 && !again.Equal(at) {
			t.Errorf("%v reads back as %v", at, again)
		}
	})
}
