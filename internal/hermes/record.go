package hermes

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"time"
)

// record is a JSON object or a table's row. What it lacks, or has in another shape, reads as zero.
type record map[string]any

func recordOf(value any) record {
	r, _ := value.(map[string]any)
	return r
}

// decoded is for a column that holds JSON.
func decoded(text string) any {
	if text == "" {
		return nil
	}
	value, _ := parseJSON(text)
	return value
}

func textOf(value any) string {
	switch v := value.(type) {
	case string:
		return v
	case []byte:
		return string(v)
	case json.Number:
		return v.String()
	case int64:
		return strconv.FormatInt(v, 10)
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	case bool:
		return strconv.FormatBool(v)
	}
	return ""
}

// textsOf reads a list, or a text with commas.
func textsOf(value any) (texts []string) {
	items, isList := value.([]any)
	if !isList {
		return splitList(textOf(value))
	}
	for _, item := range items {
		if text := strings.TrimSpace(textOf(item)); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

func splitList(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.Trim(item, " \t\n\"'[]"); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// truth reads a boolean as YAML 1.1 and Hermes's variables spell one.
func truth(text string) (value, known bool) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on", "1":
		return true, true
	case "false", "no", "off", "0":
		return false, true
	}
	return false, false
}

func isOn(text string) bool  { value, _ := truth(text); return value }
func isOff(text string) bool { value, known := truth(text); return known && !value }

func (r record) text(key string) string  { return textOf(r[key]) }
func (r record) child(key string) record { return recordOf(r[key]) }

func (r record) number(key string) int64 {
	if whole, err := strconv.ParseInt(r.text(key), 10, 64); err == nil {
		return whole
	}
	if number, err := strconv.ParseFloat(r.text(key), 64); err == nil && math.Abs(number) < 1e15 {
		return int64(number)
	}
	return 0
}

// time reads seconds since 1970, or ISO 8601, which is in the given zone if it names none.
func (r record) time(key string, zone *time.Location) time.Time {
	const lastSecond = 1e11
	text := strings.Replace(strings.TrimSpace(r.text(key)), " ", "T", 1)
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds > 0 && seconds < lastSecond {
		return time.UnixMicro(int64(seconds * 1e6)).UTC()
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if at, err := time.ParseInLocation(layout, text, zone); err == nil && at.Unix() > 0 && at.Unix() < lastSecond {
			return at.UTC()
		}
	}
	return time.Time{}
}
