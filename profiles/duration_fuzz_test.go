package profiles

import (
	"testing"
	"time"
)

func FuzzADurationReadsBackTheSame(f *testing.F) {
	for _, seed := range []string{"90s", "1d12h", "0.5d", "1h30m", "1d-1h", "1e9d", "d", "1ns"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var d, again Duration
		if d.UnmarshalText([]byte(text)) != nil || time.Duration(d) > maxDays*day {
			return
		}
		if err := again.UnmarshalText([]byte(d.String())); d < 0 || err != nil || again != d {
			t.Errorf("%q is %s, which reads as %s, %v", text, d, again, err)
		}
	})
}
