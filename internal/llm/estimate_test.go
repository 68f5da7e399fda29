package llm_test

import (
	"testing"

	"bulkhead/internal/llm"
)

func TestEstimateTokens(t *testing.T) {
	for text, want := range map[string]int{"": 0, "a": 1, "twelve bytes": 3, "привет": 3, "你好世界": 4, "नमस्ते": 6, "🙂🙂": 4} {
		if got := llm.EstimateTokens(text); got != want {
			t.Errorf("%q: got %d, want %d", text, got, want)
		}
	}
}
