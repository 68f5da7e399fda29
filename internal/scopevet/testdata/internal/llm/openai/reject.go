package openai

import _ "bulkhead/internal/llm/echo" // want `adapters never import each other: move what they share to internal/llm/wire`
