// Command scopevet rejects code that could lose a profile's scope or use the wrong one.
// Run it as "go run ./cmd/scopevet ./...". The rules are in docs/scopevet.md.
package main

import (
	"golang.org/x/tools/go/analysis/singlechecker"

	"bulkhead/internal/scopevet"
)

func main() {
	singlechecker.Main(scopevet.NewAnalyzer())
}
