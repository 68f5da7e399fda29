package media

import (
	"fmt"
	"io"
)

// ErrTooLarge is Read's error for a file over MaxBytes.
var ErrTooLarge = fmt.Errorf("it is larger than %d MiB", MaxBytes>>20)

// Read reads a whole file, and stops one byte past MaxBytes.
func Read(file io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(file, MaxBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > MaxBytes:
		return nil, ErrTooLarge
	}
	return data, nil
}
