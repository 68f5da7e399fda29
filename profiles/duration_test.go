package profiles

import "testing"

func TestDurationText(t *testing.T) {
	for text, want := range map[string]string{"90s": "90s", "120s": "2m", "1h30m": "90m", "14d": "14d", "1d12h": "36h", "1.5d": "36h", "1500ms": "1.5s"} {
		var d Duration
		if err := d.UnmarshalText([]byte(text)); err != nil || d.String() != want {
			t.Errorf("%s: got %s, %v; want %s", text, d, err, want)
		}
	}
	for _, text := range []string{"", "7", "d", "-1s", "-1d", "1d5", "1d-5h", "NaNd", "99999d", "36500d1h", "2 days"} {
		if err := new(Duration).UnmarshalText([]byte(text)); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
