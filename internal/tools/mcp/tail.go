package mcp

import (
	"bytes"
	"sync"
)

const tailBytes = 16 << 10

// tail keeps the last lines that were written to it.
type tail struct {
	mu   sync.Mutex
	data []byte
	cut  bool
}

func (t *tail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cut = t.cut || len(t.data)+len(data) > tailBytes
	t.data = append(t.data, data[max(0, len(data)-tailBytes):]...)
	t.data = t.data[max(0, len(t.data)-tailBytes):]
	return len(data), nil
}

// String leaves out a line whose start is lost, since the rest of a secret would not be known for one.
func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.cut {
		_, whole, _ := bytes.Cut(t.data, []byte("\n"))
		return string(whole)
	}
	return string(t.data)
}
