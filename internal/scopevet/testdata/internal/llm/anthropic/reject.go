package anthropic

import _ "bulkhead/internal/llm/openai" // want `adapters never import each other`
