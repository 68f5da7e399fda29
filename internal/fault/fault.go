// Package fault is the error that a caller can act on: it has a stable code, and its
// message names the cause and the fix. Any other error is ours, and stays in the log.
package fault

import (
	"errors"
	"fmt"
)

// Kind groups faults as HTTP statuses do.
type Kind int

// The kinds have the value of their status.
const (
	Malformed       Kind = 400
	Unauthenticated Kind = 401
	Forbidden       Kind = 403
	NotFound        Kind = 404
	Conflict        Kind = 409
	TooLarge        Kind = 413
	Invalid         Kind = 422
	TooMany         Kind = 429
	Upstream        Kind = 502
	Unavailable     Kind = 503
)

// Error is a fault.
type Error struct {
	Kind    Kind
	Code    string
	Message string
	Missing []string // names of secrets, where their absence is the cause
}

// New makes a fault.
func New(kind Kind, code, format string, args ...any) *Error {
	return &Error{Kind: kind, Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// As returns the fault in err's chain, or nil.
func As(err error) *Error {
	found, _ := errors.AsType[*Error](err)
	return found
}
