//go:build !linux

package store

import "errors"

func allocate(string, int64) error { return errors.ErrUnsupported }
