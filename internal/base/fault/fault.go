// Package fault sorts errors by what the caller does next.
package fault

import (
	"errors"
	"fmt"

	"github.com/hudictl/hudictl/internal/base/phrase"
)

// Kind is a class of errors. Its value is the exit code of a command that fails with one.
// A Kind is itself an error, so that errors.Is(err, fault.Refused) tests for the class.
type Kind int

// The kinds of error.
const (
	Failed         Kind = 1  // nothing more specific is known
	Usage          Kind = 2  // correct the call
	BadInput       Kind = 3  // correct the input; nothing was written
	Problems       Kind = 4  // a check found problems
	NoTable        Kind = 10 // the store answered, and holds no table there
	Busy           Kind = 11 // safe to retry unchanged
	Refused        Kind = 12 // unsafe, unsupported or fenced
	HistoryChanged Kind = 13 // what the caller built on is gone
	Unknown        Kind = 14 // the change may or may not have happened
)

var kindCodes = map[Kind]string{
	Failed: "failed", Usage: "usage", BadInput: "bad_input", Problems: "problems", NoTable: "no_table",
	Busy: "busy", Refused: "refused", HistoryChanged: "history_changed", Unknown: "outcome_unknown",
}

func (k Kind) Error() string { return kindCodes[k] }

// New returns an error of this kind. The code is a stable snake_case name that scripts match on.
// The message names the object, the cause and the next step, and may wrap an error with %w.
func (k Kind) New(code, format string, args ...any) error {
	return &Error{Kind: k, Code: code, err: fmt.Errorf(format, args...)}
}

// Error is an error with a kind and a code. Of several in one chain, the outermost decides KindOf and CodeOf.
type Error struct {
	Kind Kind
	Code string
	err  error
	// key names the object of an error that Damaged returned.
	key string
}

func (e *Error) Error() string { return phrase.WithoutSecrets(e.err.Error()) }

func (e *Error) Unwrap() error { return e.err }

// Is reports whether target is the error's kind.
func (e *Error) Is(target error) bool { return target == e.Kind }

// KindOf returns the kind of a non-nil error, which is Failed unless it was given another.
func KindOf(err error) Kind {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind
	}
	return Failed
}

// CodeOf returns the stable code of a non-nil error.
func CodeOf(err error) string {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return Failed.Error()
}

// CodeDamaged is the code of the errors that Damaged returns.
const CodeDamaged = "damaged"

// Damaged reports stored bytes that cannot be what they should be.
func Damaged(key string, cause error) error {
	return &Error{Kind: Failed, Code: CodeDamaged, err: fmt.Errorf("%s is damaged: %w", key, cause), key: key}
}

// DamagedKey returns the key that was given to Damaged, or "" unless IsDamaged(err).
func DamagedKey(err error) string {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.key
	}
	return ""
}

// IsDamaged reports whether err is one that Damaged returned, with no other code put over it.
func IsDamaged(err error) bool { return err != nil && CodeOf(err) == CodeDamaged }
