package schedule

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"bulkhead/internal/lazy"
)

const (
	day         = 24 * time.Hour
	longestSpan = 3660 * day
)

var (
	datePattern  = lazy.Regexp(`^(?:on |at )?(\d{4}-\d\d-\d\d)[t ]?(.*)$`)
	spanPattern  = lazy.Regexp(`^(\d+(?:\.\d+)?|an? )? ?([a-z]+)(?:,? and |,? |$|(\d))`)
	clockPattern = lazy.Regexp(`^(\d{1,2})(?:[:.](\d\d)(?::(\d\d)(?:\.\d+)?)?)? ?(?:([ap])\.?m\.?)?$`)
	// timePattern finds the time of day among other words.
	timePattern = lazy.Regexp(`(?:^| )(?:at )?(noon|midnight|\d[\d:.]*(?: ?[ap]\.?m\.?)?)(?:,? |$)`)
)

func (s *Schedule) readWords(text string) error {
	if date := datePattern.FindStringSubmatch(text); date != nil {
		return s.readDate(date[1], strings.TrimPrefix(date[2], "at "))
	}
	if rest, found := strings.CutPrefix(text, "in "); found {
		span, err := parseSpan(rest)
		s.at = s.anchor.Add(span)
		return err
	}
	rest, repeats := strings.CutPrefix(text, "every ")
	if text == "hourly" {
		rest = "hour"
	}
	span, err := parseSpan(rest)
	if !errors.Is(err, errNoSpan) {
		s.every = span
		return err
	}
	place := timePattern.FindStringSubmatchIndex(text)
	if place == nil {
		if _, _, err := parseDays(text); err == nil || text == "tomorrow" || text == "today" {
			return errors.New("it has no time of day; add one, such as at 9am")
		}
		return errors.New(forms)
	}
	clock, days := text[place[2]:place[3]], strings.TrimSpace(text[:place[0]]+" "+text[place[1]:])
	if strings.Trim(clock, "0123456789") == "" && (text == clock || repeats && rest == clock) {
		return errors.New("the number has no unit; write, for instance, every 30m or at 9am")
	}
	return s.readDays(days, clock)
}

func (s *Schedule) readDate(date, clock string) error {
	wall, err := time.Parse(time.DateOnly, date)
	if err != nil || wall.Year() < 1970 {
		return errors.New("there is no such date, or it is long past")
	}
	if clock == "" {
		return errors.New("it has no time of day; add one, such as 09:00")
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05Z0700"} {
		if s.at, err = time.Parse(layout, date+"T"+strings.ToUpper(clock)); err == nil {
			return nil
		}
	}
	sinceMidnight, err := parseClock(clock)
	s.at = instantOf(wall.Add(sinceMidnight), s.zone)
	return err
}

func (s *Schedule) readDays(text, clock string) error {
	ahead, relative := map[string]int{"today": 0, "tomorrow": 1}[text]
	days, repeats, err := parseDays(text)
	if err != nil && !relative {
		return err
	}
	sinceMidnight, err := parseClock(clock)
	if err != nil {
		return err
	}
	wall := time.Date(s.anchor.Year(), s.anchor.Month(), s.anchor.Day()+ahead, 0, 0, 0, 0, time.UTC).Add(sinceMidnight)
	if relative {
		s.at = instantOf(wall, s.zone)
		return nil
	}
	each, err := parseExpression(fmt.Sprintf("%d %d %d * * %s", wall.Second(), wall.Minute(), wall.Hour(), days))
	switch {
	case err != nil:
	case repeats:
		s.expression = each
	case strings.HasPrefix(text, "next "): // never today
		s.at = each.next(instantOf(wall.Add(day-sinceMidnight-time.Second), s.zone).In(s.zone))
	default:
		s.at = each.next(s.anchor)
	}
	return err
}

// parseDays returns the days as a cron field. No days, "on friday" and "next friday" are for one time.
func parseDays(text string) (field string, repeats bool, err error) {
	if text == "" {
		return "*", false, nil
	}
	words := strings.Fields(strings.ReplaceAll(text, ",", " "))
	var days []string
	for _, word := range words {
		switch singular := strings.TrimSuffix(word, "s"); {
		case slices.Contains([]string{"every", "each", "on", "next", "and", "&"}, word):
		case singular == "day" || word == "daily" || word == "everyday":
			days = append(days, "0-6")
		case singular == "weekday":
			days = append(days, "1-5")
		case singular == "weekend":
			days = append(days, "0,6")
		default:
			first, last, ranged := strings.Cut(word, "-")
			if !ranged {
				last = first
			}
			if weekday(first) == "" || weekday(last) == "" {
				return "", false, fmt.Errorf("%q is not a day; %s", word, forms)
			}
			days = append(days, weekday(first)+"-"+weekday(last))
		}
	}
	if len(days) == 0 {
		return "", false, errors.New("it names no day; " + forms)
	}
	once := len(words) == 2 && (words[0] == "next" || words[0] == "on" && !strings.HasSuffix(words[1], "days")) && weekday(words[1]) != ""
	if !once && slices.Contains(words, "next") {
		return "", false, errors.New("next goes with one day, as in next friday at 9am")
	}
	return strings.Join(days, ","), !once, nil
}

// weekday returns a day's number, or "".
func weekday(word string) string {
	for d := time.Sunday; d <= time.Saturday; d++ {
		if len(word) >= 3 && strings.HasPrefix(strings.ToLower(d.String())+"s", word) {
			return strconv.Itoa(int(d))
		}
	}
	return ""
}

func parseClock(text string) (sinceMidnight time.Duration, err error) {
	if named, found := map[string]time.Duration{"midnight": 0, "noon": 12 * time.Hour}[text]; found {
		return named, nil
	}
	wrong := fmt.Errorf("%q is not a time of day; write 9am, 9:30pm, 14:00, noon or midnight", text)
	parts := clockPattern.FindStringSubmatch(text)
	if parts == nil {
		return 0, wrong
	}
	number := func(i int) time.Duration {
		n, _ := strconv.Atoi(parts[i]) // 0 if it was left out
		return time.Duration(n)
	}
	hour, minute, second, half := number(1), number(2), number(3), parts[4]
	if hour > 23 || minute > 59 || second > 59 || half != "" && (hour < 1 || hour > 12) {
		return 0, wrong
	}
	if half != "" {
		hour %= 12
	}
	if half == "p" {
		hour += 12
	}
	return hour*time.Hour + minute*time.Minute + second*time.Second, nil
}

var errNoSpan = errors.New("write a length of time with its unit, such as 90s, 30m, 2h, 1d or 2 weeks")

func parseSpan(text string) (time.Duration, error) {
	var total float64
	for text != "" {
		parts := spanPattern.FindStringSubmatch(text)
		if parts == nil || unitOf(parts[2]) == 0 {
			return 0, errNoSpan
		}
		count := 1.0
		if parts[1] != "" && parts[1][0] != 'a' {
			count, _ = strconv.ParseFloat(parts[1], 64) // the pattern lets only numbers through
		}
		total, text = total+count*float64(unitOf(parts[2])), text[len(parts[0])-len(parts[3]):]
	}
	if total < float64(time.Second) || total > float64(longestSpan) {
		return 0, errors.New("the length of time must be from 1 second to 10 years")
	}
	return time.Duration(total).Round(time.Millisecond), nil
}

func unitOf(word string) time.Duration {
	switch word {
	case "ms":
		return time.Millisecond
	case "s", "sec", "secs", "second", "seconds":
		return time.Second
	case "m", "min", "mins", "minute", "minutes":
		return time.Minute
	case "h", "hr", "hrs", "hour", "hours":
		return time.Hour
	case "d", "day", "days":
		return day
	case "w", "week", "weeks":
		return 7 * day
	}
	return 0
}
