package profiles

import (
	"context"
	"net/http"

	_ "bulkhead/internal/spawn"
)

var Root context.Context

var Request *http.Request
