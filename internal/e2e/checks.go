package e2e

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"bulkhead/internal/fake"
)

// Patience is how long a test waits for an event before it fails.
const Patience = fake.Patience

// Eventually waits for a state that no event announces.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Becomes is Equal for a value that follows an event by a moment, such as a metric or a status.
func Becomes[T comparable](t testing.TB, what string, read func() T, want T) {
	t.Helper()
	got := read()
	for deadline := time.Now().Add(Patience); got != want && time.Now().Before(deadline); got = read() {
		time.Sleep(10 * time.Millisecond)
	}
	Equal(t, what, got, want)
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal ends the test unless the values are equal.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %.3000q, want %.3000q", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// Has ends the test unless the text, which it returns, holds each of the parts.
func Has(t testing.TB, text string, parts ...string) string {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in %.3000q", part, text)
		}
	}
	return text
}

// Lacks ends the test if the text holds any of the parts.
func Lacks(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if i := strings.Index(text, part); i >= 0 {
			t.Fatalf("%q is in %.1000q", part, text[max(0, i-300):])
		}
	}
}

// Midday is the timezone line of a document whose profile sees no day or month end during the tests.
func Midday() string { return midday() }

// midday is chosen once, since the zones for 23:59 and 00:00 UTC are a day apart.
var midday = sync.OnceValue(func() string { return fmt.Sprintf("timezone: Etc/GMT%+d\n", time.Now().UTC().Hour()-12) })
