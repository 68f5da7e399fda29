package storetest

import (
	"os"

	_ "bulkhead/api"
	_ "bulkhead/internal/e2e"
)

var _ = os.Getenv("DATABASE")
