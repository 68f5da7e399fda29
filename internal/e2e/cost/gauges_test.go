package cost

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"
)

// scaled returns a benchmark's full size, unless the variable sets another.
func scaled(b *testing.B, variable string, full int) int {
	text := os.Getenv(variable)
	if text == "" {
		return full
	}
	size, err := strconv.Atoi(text)
	if err != nil || size < 1 {
		b.Fatalf("%s is %q; want a positive number", variable, text)
	}
	return size
}

// timings are the samples of one latency.
type timings []time.Duration

// ms returns the sample that a percentage of them do not exceed, in milliseconds.
func (t timings) ms(percent int) float64 {
	return slices.Sorted(slices.Values(t))[(len(t)*percent+99)/100-1].Seconds() * 1000
}

// footprint is read from the kernel, since a scrape of /metrics would itself cost time and memory.
type footprint struct {
	resident float64 // bytes
	cpu      time.Duration
}

func footprintOf(b *testing.B, pid int) (f footprint) {
	scan := func(path string, into ...any) {
		data, err := os.ReadFile(path)
		if err == nil {
			_, err = fmt.Sscan(string(data), into...)
		}
		if err != nil {
			b.Fatalf("this benchmark needs Linux's /proc: %v", err)
		}
	}
	var pages int
	scan(fmt.Sprintf("/proc/%d/statm", pid), new(int), &pages)
	f.resident = float64(pages * os.Getpagesize())
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*", pid)) // the pattern is sound
	for _, thread := range threads {
		var ran time.Duration
		scan(thread+"/schedstat", &ran)
		f.cpu += ran
	}
	return f
}

func profileOn(modelURL, more string) string {
	return fmt.Sprintf(`{model: {provider: openai-compatible, name: fake, base_url: %q, api_key_secret: KEY}, %s}`, modelURL, more)
}
