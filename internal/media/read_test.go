package media

import (
	"bytes"
	"errors"
	"io"
	"testing"
	"testing/iotest"
)

func TestReadTakesAWholeFileUpToTheLimit(t *testing.T) {
	content := make([]byte, MaxBytes+10)
	if data, err := Read(bytes.NewReader(content[:MaxBytes])); err != nil || len(data) != MaxBytes {
		t.Errorf("at the limit: %d bytes, %v", len(data), err)
	}
	larger := bytes.NewReader(content)
	if data, err := Read(larger); !errors.Is(err, ErrTooLarge) || data != nil || larger.Len() != 9 {
		t.Errorf("past the limit: %d bytes, %d unread, %v", len(data), larger.Len(), err)
	}
	broken := io.MultiReader(bytes.NewReader(content[:5]), iotest.ErrReader(io.ErrUnexpectedEOF))
	if data, err := Read(broken); !errors.Is(err, io.ErrUnexpectedEOF) || data != nil {
		t.Errorf("cut short: %d bytes, %v", len(data), err)
	}
}
