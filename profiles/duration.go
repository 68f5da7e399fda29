package profiles

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// Duration is written as in Go (90s, 1h30m), with d for days in front (14d, 1d12h).
type Duration time.Duration

const (
	day     = 24 * time.Hour
	maxDays = 36500
)

// MarshalText writes what String returns.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// String gives the duration in the largest unit that divides it.
func (d Duration) String() string {
	for _, unit := range []struct {
		size time.Duration
		name string
	}{{day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}, {time.Second, "s"}} {
		if d != 0 && time.Duration(d)%unit.size == 0 {
			return strconv.FormatInt(int64(time.Duration(d)/unit.size), 10) + unit.name
		}
	}
	return time.Duration(d).String()
}

// UnmarshalText reads a duration that is not negative.
func (d *Duration) UnmarshalText(text []byte) error {
	invalid := errors.New("want a duration with its unit, such as 90s, 2h or 14d")
	var total time.Duration
	rest := string(text)
	if count, after, found := strings.Cut(rest, "d"); found {
		days, err := strconv.ParseFloat(count, 64)
		if err != nil || !(days >= 0 && days <= maxDays) {
			return invalid
		}
		total, rest = time.Duration(days*float64(day)), "0s"+after
	}
	clock, err := time.ParseDuration(rest)
	if err != nil || clock < 0 || clock > maxDays*day-total {
		return invalid
	}
	*d = Duration(total + clock)
	return nil
}
