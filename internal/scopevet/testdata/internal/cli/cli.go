package cli

import (
	"context"
	"os"
)

var _ = os.LookupEnv
var _ = context.Background() // want `context.Background`
