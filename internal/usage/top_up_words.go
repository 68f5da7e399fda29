package usage

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"bulkhead/internal/fault"
	"bulkhead/internal/lazy"
)

var (
	tokensPattern  = lazy.Regexp(`^(?:(\d+|\d{1,3}(?:,\d{3})+)|(\d+(?:\.\d{1,3})?)([km]))$`)
	dollarsPattern = lazy.Regexp(`^(?:\$(\d+(?:\.\d+)?)|(\d+(?:\.\d+)?)(?:usd|\$))$`)
)

func badTopUp(format string, args ...any) error {
	return fault.New(fault.Invalid, "invalid_top_up", format, args...)
}

// ParseTopUp reads an amount, and then optionally a person or the word month, as in "20k telegram:2" or "$2 month".
func ParseTopUp(words []string) (asked TopUp, err error) {
	if len(words) == 0 {
		words = []string{""}
	}
	amount := strings.ToLower(words[0])
	// The patterns admit only numbers, and one that is too large for a float is refused as infinite.
	if found := dollarsPattern.FindStringSubmatch(amount); found != nil {
		asked.USD, _ = strconv.ParseFloat(found[1]+found[2], 64)
	} else if found := tokensPattern.FindStringSubmatch(amount); found != nil {
		count, _ := strconv.ParseFloat(strings.ReplaceAll(found[1], ",", "")+found[2], 64)
		asked.Tokens = int64(min(math.Round(count*map[string]float64{"": 1, "k": 1e3, "m": 1e6}[found[3]]), maxTopUpTokens+1))
	} else {
		return asked, badTopUp("give the amount first, as tokens (20000 or 20k) or as dollars (2usd)")
	}
	for _, word := range words[1:] {
		switch lower := strings.ToLower(word); {
		case lower == "month" && asked.Period == "":
			asked.Period = "month"
		case lower == "today" && asked.Period == "":
			asked.Period = "day"
		case lower == "tokens" && asked.Tokens > 0:
		case lower == "usd" && asked.Tokens > 0:
			asked.USD, asked.Tokens = float64(asked.Tokens), 0
		case strings.Contains(word, ":") && asked.Person == "":
			asked.Person = word
		default:
			return asked, badTopUp("after the amount comes a person's id, such as telegram:1001, or the word month, or nothing")
		}
	}
	_, _, err = asked.measured(time.Time{})
	return asked, err
}

// measured returns the cap that is meant, without its size, and the amount in that cap's measure.
func (t TopUp) measured(now time.Time) (c limit, amount int64, err error) {
	c = limit{person: t.Person, monthly: t.Period == "month", dollars: t.USD != 0}
	c.name = c.every() + "_" + c.unit()
	switch {
	case t.Tokens < 0 || t.USD < 0 || (t.Tokens > 0) == (t.USD > 0):
		return c, 0, badTopUp("give one amount above zero, in tokens or in usd")
	case t.Tokens > maxTopUpTokens || t.USD > maxTopUpDollars:
		return c, 0, badTopUp("a top-up is at most %d tokens or $%d", int64(maxTopUpTokens), maxTopUpDollars)
	case c.person != "" && (c.monthly || c.dollars):
		return c, 0, badTopUp("a person's allowance is in tokens, and for a day")
	}
	return c.at(now), max(t.Tokens, int64(fromDollars(t.USD)), 1), nil
}

func plain(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

// suggestion is half of the cap as it is set.
func (l limit) suggestion() int64 { return max(1, (l.most-l.added)/2) }

// topUpWords is what ParseTopUp reads as that much for this cap.
func (l limit) topUpWords(amount int64) string {
	words := plain(l.value(amount))
	if l.dollars {
		words += "usd"
	}
	if l.monthly {
		words += " month"
	}
	return strings.TrimSpace(words + " " + l.person)
}

func (l limit) howToTopUp(profile string) string {
	amount := l.suggestion()
	if l.person == "" && l.ownersMayAdd == 0 {
		return fmt.Sprintf("the server's admin can add to it for %s on the console's Health page, or with `bulkhead topup %s %s`", l.current(), profile, l.topUpWords(amount))
	} else if l.person == "" {
		amount = min(amount, l.ownersMayAdd)
	}
	return fmt.Sprintf("an owner can add to it for %s with `/topup %s`", l.current(), l.topUpWords(amount))
}
