package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/openfiles"
	"github.com/hudictl/hudictl/internal/store/backend"
)

var (
	// ErrNotFound means that the store answered, and the key is absent. It is also fs.ErrNotExist.
	ErrNotFound error = notFoundError{}
	// ErrExists means that a Create changed nothing, because the key is taken.
	ErrExists = errors.New("already exists")
	// ErrChanged means that a Swap changed nothing, because the object has changed or is gone.
	ErrChanged = errors.New("was changed by another process")
	// ErrReadOnly means that a write was not permitted. Reading may still work.
	ErrReadOnly = errors.New("the store is read-only")
)

type notFoundError struct{}

func (notFoundError) Error() string { return "does not exist" }

func (notFoundError) Is(target error) bool { return target == fs.ErrNotExist }

// MissingError is ErrNotFound with the full name of the object that is absent.
type MissingError struct{ Name string }

func (e *MissingError) Error() string { return e.Name + " " + ErrNotFound.Error() }

func (e *MissingError) Unwrap() error { return ErrNotFound }

// failure is a driver's error with its cause. It does not unwrap, so that nothing inside can pass for ErrNotFound.
type failure struct {
	cause backend.Cause
	write bool
	text  string
}

func (f *failure) Error() string { return f.text }

func (f *failure) Is(target error) bool {
	return target == ErrReadOnly && f.write && f.cause == backend.Denied
}

func causeOf(err error) backend.Cause {
	if f, ok := errors.AsType[*failure](err); ok {
		return f.cause
	}
	return backend.Other
}

var explanations = map[backend.Cause]struct {
	kind               fault.Kind
	code, what, advice string
}{
	backend.Denied:    {fault.Failed, "access_denied", "access is denied", "check the permissions and credentials"},
	backend.NoBucket:  {fault.Failed, "no_bucket", "the bucket does not exist", "check its name, or create it"},
	backend.Full:      {fault.Failed, "disk_full", "there is no space left", "free some and run the command again"},
	backend.Throttled: {fault.Busy, "store_throttled", "the store is throttling requests", "try again later"},
	backend.BadIdentity: {fault.Failed, "bad_credentials", "the credentials are missing or not accepted",
		"set or renew them"},
	backend.Expired: {fault.Failed, "bad_credentials", "the credentials are no longer accepted", "renew them"},
	backend.Unsupported: {fault.Refused, "unsafe_store", "the store has no conditional writes",
		"keep the table in one that has"},
	backend.Unreachable: {fault.Busy, "store_unreachable", "the store is unreachable",
		"check the endpoint and the network, then try again"},
	backend.Interrupted: {fault.Busy, "store_unavailable", "the store failed to answer", "try again"},
	backend.Unavailable: {fault.Busy, "store_unavailable", "the store is overloaded or down", "try again later"},
}

// explain turns a driver's error into one that names the object, the cause and the next step.
func (s *Store) explain(ctx context.Context, r Request, err error) error {
	if err == nil {
		return nil
	}
	if sorted, ok := errors.AsType[*fault.Error](err); ok {
		return sorted
	}
	if openfiles.RanOut(err) {
		inner := &failure{cause: backend.Exhausted, text: backend.Describe(s.driver, err)}
		return fault.Failed.New(openfiles.Code, "cannot %s %s: %w; %s", r.Op.verb(), s.name(r.Key), inner,
			openfiles.Advice(err))
	}
	cause := s.driver.Cause(err)
	switch {
	case cause == backend.Conflict && (r.Op == OpCreate || r.Op == OpSwap), errors.Is(err, backend.ErrConflict),
		cause == backend.NotFound && r.Op == OpSwap && s.dir == nil:
		return s.conflict(r)
	case cause == backend.NotFound && !r.Op.Writes() && r.Op != OpList:
		return &MissingError{Name: s.name(r.Key)}
	case ctx.Err() != nil:
		return fmt.Errorf("cannot %s %s: %w", r.Op.verb(), s.name(r.Key), context.Cause(ctx))
	}
	return s.explainAs(cause, r, err)
}

func (s *Store) explainAs(cause backend.Cause, r Request, err error) error {
	inner := &failure{cause: cause, write: r.Op.Writes(), text: backend.Describe(s.driver, err)}
	e, known := explanations[cause]
	if !known {
		return fault.Failed.New("store_error", "cannot %s %s: %w", r.Op.verb(), s.name(r.Key), inner)
	}
	return e.kind.New(e.code, "cannot %s %s: %s (%w); %s", r.Op.verb(), s.name(r.Key), e.what, inner, e.advice)
}

func (s *Store) conflict(r Request) error {
	if r.Op == OpCreate {
		return fmt.Errorf("%s %w", s.name(r.Key), ErrExists)
	}
	return fmt.Errorf("%s %w", s.name(r.Key), ErrChanged)
}

func (s *Store) name(key string) string {
	if key == "" {
		return s.location
	}
	return s.location + "/" + key
}

func (op Op) verb() string {
	switch {
	case op == OpList:
		return "list"
	case op == OpDelete || op == OpRemoveDirs:
		return "delete"
	case op.Writes():
		return "write"
	}
	return "read"
}

// UnlessNotFound returns nil for a key that is absent, and any other error as it is.
func UnlessNotFound(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}
