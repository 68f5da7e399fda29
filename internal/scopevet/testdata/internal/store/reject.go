package store

import (
	_ "bulkhead/internal/e2e"             // want `internal/e2e is test support.*: import it only from tests`
	_ "bulkhead/internal/fake/model"      // want `internal/fake/model is test support`
	_ "bulkhead/internal/store/storetest" // want `internal/store/storetest is test support`
	_ "bulkhead/secrets"                  // want `internal/store imports secrets, which is above it in the layout: declare a small interface`
)
