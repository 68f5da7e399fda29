package spawn

import "os"

// Owning one rule grants no other.
var _ = os.Getenv("KEY") // want `os.Getenv uses the environment`
