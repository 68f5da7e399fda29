package api

import (
	_ "bulkhead/gateway/telegram"
	_ "bulkhead/internal/client/unplaced"
	_ "bulkhead/internal/llm/echo"
	_ "bulkhead/watchers"
)
