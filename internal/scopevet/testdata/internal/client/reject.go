package client // want `package bulkhead/internal/client has no place in the layout: add "internal/client" to a row`

import (
	"os"

	_ "bulkhead/api"
	_ "bulkhead/internal/fake/model" // want `internal/fake/model is test support`
)

// The folder's name starts like internal/cli, but it is no owner.
var _ = os.Getenv("KEY") // want `os.Getenv`
