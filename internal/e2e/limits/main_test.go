// Package limits tries each limit that the manual states, at it and just past it, on a server under a memory cap.
//
// BULKHEAD_TEST_LIMITS=all adds the cases that take seconds each.
package limits

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"bulkhead/internal/e2e"
)

func TestMain(m *testing.M) { os.Exit(e2e.Run(m)) }

const (
	kib = 1 << 10
	mib = 1 << 20

	memoryCap = 512 * mib
	// quick is the most CPU time that a refusal may cost the server. Unlike the clock's, it holds on a busy machine.
	quick = 5 * time.Second
)

// limit is one row of the table.
type limit struct {
	name  string // starts with the manual's page
	at    int
	past  int    // if it is not at+1
	says  string // a part of the refusal, which names the limit
	heavy bool
	slow  bool // the limit is found only by doing that much work

	settings string // of the row's own profile
	// try makes something of size n. It returns a text that held must then contain, or else the refusal.
	try func(x *trial, n int) (kept, refusal string)
	// held reads back what the server holds. It is nil where nothing is stored, and try checks the answer itself.
	held func(x *trial) string
}

func table() []limit {
	return slices.Concat(documentLimits(), requestLimits(), messageLimits(), chatLimits(), fileLimits(), skillLimits(), jobLimits(), boardLimits(),
		toolLimits(), webLimits(), mcpLimits(), installLimits())
}

func TestEachLimitHoldsUnderAMemoryCap(t *testing.T) {
	r := newRig(t)
	for _, l := range table() {
		if !l.heavy && !r.gone {
			t.Run(l.name, func(t *testing.T) { r.run(t, l.settings, l.check) })
		}
	}
	t.Run("the bounds in the OpenAPI document", func(t *testing.T) { r.run(t, echo, tryDescribedBounds) })
}

// Each has a server of its own, since the cap counts address space that Go has used once and no longer needs.
func TestEachLargeLimitHoldsUnderAMemoryCap(t *testing.T) {
	onlyIfAll(t)
	for _, l := range table() {
		if l.heavy {
			t.Run(l.name, func(t *testing.T) { newRig(t).run(t, l.settings, l.check) })
		}
	}
	for _, c := range crowds() {
		t.Run(c.name, func(t *testing.T) { newRig(t).run(t, c.settings, c.run) })
	}
}

func (l limit) check(x *trial) {
	held := func() string {
		if l.held == nil {
			return ""
		}
		return l.held(x)
	}
	kept, refusal := l.try(x, l.at)
	if refusal != "" {
		x.Fatalf("%d is refused: %.600s", l.at, refusal)
	}
	before := held()
	if l.held != nil && (kept == "" || !strings.Contains(before, kept)) {
		x.Fatalf("%d is accepted, but not read back whole: %.600s", l.at, before)
	}
	past, spent := cmp.Or(l.past, l.at+1), x.cpuTime()
	_, refusal = l.try(x, past)
	spent = x.cpuTime() - spent
	switch {
	case refusal == "":
		x.Errorf("%d is accepted", past)
	case l.says == "" || !strings.Contains(refusal, l.says):
		x.Errorf("the refusal of %d lacks %q: %.600s", past, l.says, refusal)
	case held() != before:
		x.Errorf("%d is refused, but something is stored", past)
	case spent > quick && !l.slow:
		x.Errorf("the refusal of %d took %s of CPU time", past, spent)
	}
}

func onlyIfAll(t *testing.T) {
	t.Helper()
	if os.Getenv("BULKHEAD_TEST_LIMITS") != "all" {
		t.Skip("set BULKHEAD_TEST_LIMITS=all")
	}
}

// heavy marks rows for BULKHEAD_TEST_LIMITS=all.
func heavy(rows ...limit) []limit {
	for i := range rows {
		rows[i].heavy = true
	}
	return rows
}
