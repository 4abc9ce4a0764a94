package memory

import (
	"errors"
	"fmt"
)

// The kinds of failure that a caller can act on. Test for them with [errors.Is].
var (
	ErrInvalid     = errors.New("invalid input")
	ErrTooLarge    = errors.New("too large")
	ErrNotFound    = errors.New("not found")
	ErrConflict    = errors.New("conflict")
	ErrForbidden   = errors.New("forbidden")
	ErrUnavailable = errors.New("unavailable")
)

// A FieldError blames one field of a request.
type FieldError struct {
	Kind   error  // one of the Err values of this package
	Field  string // its JSON name, such as "messages[2].time"
	Reason string // the cause and the next step
}

func (e *FieldError) Error() string { return e.Field + ": " + e.Reason }

// Unwrap returns e.Kind.
func (e *FieldError) Unwrap() error { return e.Kind }

// Errorf returns a [FieldError] of the given kind.
func Errorf(kind error, field, format string, args ...any) error {
	return &FieldError{Kind: kind, Field: field, Reason: fmt.Sprintf(format, args...)}
}
