package secrets

import (
	"fmt"
	"io"
	"log/slog"
)

const redacted = "[redacted]"

// Value is a secret. It prints as [redacted] in every formatter; a closure holds the text,
// because fmt reads unexported fields without asking them.
type Value struct{ reveal func() string }

// NewValue wraps a secret's text.
func NewValue(text string) Value { return Value{reveal: func() string { return text }} }

// Reveal returns the text, which is empty for the zero Value.
func (v Value) Reveal() string {
	if v.reveal == nil {
		return ""
	}
	return v.reveal()
}

func (Value) String() string { return redacted }

// Format implements fmt.Formatter.
func (Value) Format(state fmt.State, _ rune) { _, _ = io.WriteString(state, redacted) }

// MarshalText implements encoding.TextMarshaler, which JSON and YAML use.
func (Value) MarshalText() ([]byte, error) { return []byte(redacted), nil }

// LogValue implements slog.LogValuer.
func (Value) LogValue() slog.Value { return slog.StringValue(redacted) }
