package echo

import (
	_ "bulkhead/internal/llm"
	_ "bulkhead/internal/llm/wire"
)
