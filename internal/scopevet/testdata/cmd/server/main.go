package main

import (
	"context"
	"os"

	_ "bulkhead/internal/cli"
)

func main() {
	_, _ = context.WithoutCancel(context.Background()), context.TODO()
	_ = os.Environ()
	go main() // want `a go statement`
}
