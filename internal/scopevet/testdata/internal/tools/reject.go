package tools

import (
	_ "bulkhead/internal/llm"
	_ "bulkhead/internal/llm/wire" // want `internal/tools imports internal/llm/wire, which is above it`
)
