package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	gocron "github.com/netresearch/go-cron"

	"bulkhead/internal/lazy"
)

const searchYears = 40 // the longest wait for a fifth Monday in February

// expression is a cron expression. The library only ever sees a clock that does not change; the changes are handled here.
type expression struct {
	spec gocron.SpecSchedule
	// paced is for one that runs through hours, such as */15 * * * *, instead of naming times of day.
	// It keeps its pace across a clock change. Any other fires once for a time that is repeated or left out.
	paced bool
}

var firstField = lazy.Regexp(`^(@|\*|[\d*/,-]+ [\d*/,-]+( |$))`)

func isExpression(text string) bool { return firstField.MatchString(text) }

func parseExpression(text string) (*expression, error) {
	if text[0] == '@' {
		text = map[string]string{
			"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@weekly": "0 0 * * 0",
			"@monthly": "0 0 1 * *", "@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *",
		}[text]
		if text == "" {
			return nil, errors.New("the forms with @ are @hourly, @daily, @weekly, @monthly, @yearly and @every 30m")
		}
	}
	fields := strings.Fields(strings.ToUpper(text))
	if len(fields) == 5 {
		fields = append([]string{"0"}, fields...)
	}
	if len(fields) != 6 {
		return nil, fmt.Errorf("a cron expression has 5 fields (minute, hour, day of month, month, day of week), and this has %d", len(fields))
	}
	parser := gocron.MustNewParser(gocron.Second | gocron.Minute | gocron.Hour | gocron.Dom | gocron.Month | gocron.Dow |
		gocron.DowOrDom | gocron.DowNth | gocron.DowLast | gocron.DomL | gocron.DomW).WithMaxSearchYears(searchYears)
	// Each field is first tried alone, since the library's errors do not say which it was.
	for i, name := range []string{"second (0-59)", "minute (0-59)", "hour (0-23)", "day of month (1-31)", "month (1-12)", "day of week (0-7)"} {
		alone := strings.Fields("* * * * * *")
		alone[i] = fields[i]
		_, err := parser.Parse(strings.Join(alone, " "))
		if strings.Trim(fields[i], ",") == "" || strings.Contains(fields[i], "=") {
			err = errors.New("it has no value")
		}
		if err != nil {
			return nil, fmt.Errorf("the %s cannot be %q: %w", name, fields[i], err)
		}
	}
	parsed, err := parser.Parse(strings.Join(fields, " "))
	spec, ok := parsed.(*gocron.SpecSchedule)
	if !ok {
		return nil, cmp.Or(err, errors.New(forms))
	}
	spec.Location = time.UTC
	return &expression{spec: *spec, paced: strings.Contains(fields[1], "*") || strings.ContainsAny(fields[2], "*?-/")}, nil
}

// next goes through the zone's periods, in each of which the offset is fixed.
func (e *expression) next(after time.Time) time.Time {
	for within := after; ; {
		start, end := within.ZoneBounds()
		if !end.IsZero() && !end.After(within) { // the last day of a leap year, where a zone is given by a rule
			end = within.Add(time.Hour)
		}
		offset := offsetAt(within)
		var change time.Duration
		if !e.paced && !start.IsZero() {
			change = offset - offsetAt(start.Add(-time.Second))
		}
		from := later(after, within.Add(-time.Nanosecond))
		if change < 0 { // the times before the change have had their turn
			from = later(from, start.Add(-change-time.Nanosecond))
		}
		next := e.nextAt(from, offset)
		if change > 0 { // a time that was left out fires when it would have without the change
			if leftOut := e.nextAt(from, offset-change); !leftOut.IsZero() && leftOut.Before(start.Add(change)) && (next.IsZero() || leftOut.Before(next)) {
				return leftOut
			}
		}
		if next.IsZero() || end.IsZero() || next.Before(end) {
			return next
		}
		within = end
	}
}

func (e *expression) nextAt(after time.Time, offset time.Duration) time.Time {
	wall := e.spec.Next(after.UTC().Add(offset))
	if wall.IsZero() {
		return wall
	}
	return wall.Add(-offset)
}

// crowded looks at the times of day alone, as if the expression fired on two days running.
func (e *expression) crowded(gap time.Duration) bool {
	const all = ^uint64(0)
	daily := gocron.SpecSchedule{Second: e.spec.Second, Minute: e.spec.Minute, Hour: e.spec.Hour, Dom: all, Month: all, Dow: all, Location: time.UTC}
	at := daily.Next(time.Unix(0, 0))
	for end := at.Add(24 * time.Hour); at.Before(end); {
		next := daily.Next(at)
		if next.Sub(at) < gap {
			return true
		}
		at = next
	}
	return false
}

func offsetAt(at time.Time) time.Duration {
	_, seconds := at.Zone()
	return time.Duration(seconds) * time.Second
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// instantOf finds a wall-clock time, given as UTC, in a zone, by the rule of an expression that names times of day.
func instantOf(wall time.Time, zone *time.Location) time.Time {
	before, after := offsetAt(wall.AddDate(0, 0, -1).In(zone)), offsetAt(wall.AddDate(0, 0, 1).In(zone))
	if offsetAt(wall.Add(-before).In(zone)) != before && offsetAt(wall.Add(-after).In(zone)) == after {
		return wall.Add(-after)
	}
	return wall.Add(-before)
}
