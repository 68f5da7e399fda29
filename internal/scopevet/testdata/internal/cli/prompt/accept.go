package prompt

import "os"

var _ = os.Getenv("NO_COLOR")
