package scopevet_test

import (
	"testing"

	"golang.org/x/tools/go/analysis/analysistest"

	"bulkhead/internal/scopevet"
)

// The fixtures are one module laid out like the real one, and are loaded once because
// type-checking net/http is most of the cost. Each finding must match a "want" comment
// on its line, and a line without one must be accepted.
func TestFixtures(t *testing.T) {
	if results := analysistest.Run(t, analysistest.TestData(), scopevet.NewAnalyzer(), "./..."); len(results) == 0 {
		t.Fatal("no fixture package was checked")
	}
}
