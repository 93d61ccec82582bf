// Package backend defines the Driver that each kind of store implements, and holds what the drivers share. Most embed
// Portable, a gocloud bucket, and add the operations that gocloud lacks or gets wrong.
package backend

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"net/url"
	"time"
)

// Version names one content of an object. Equal bytes may have equal versions, so whatever is
// swapped must differ each time.
type Version string

// Absent is the version of an object that does not exist.
const Absent Version = ""

// ContentVersion is the version for stores that keep none of their own.
func ContentVersion(data []byte) Version {
	sum := sha256.Sum256(data)
	return Version(hex.EncodeToString(sum[:16]))
}

// Object describes a stored object.
type Object struct {
	Key     string
	Size    int64
	ModTime time.Time
}

// Query selects the keys that start with Prefix.
type Query struct {
	Prefix    string
	Shallow   bool // give each directory below the prefix as one key that ends in a slash
	NamesOnly bool // sizes and times may be left out
}

// Body is an object's content, or a range of it.
type Body struct {
	io.ReadCloser
	Size    int64   // of the whole object
	Version Version // Absent where the store uses ContentVersion
}

// Driver is one bucket or directory. It stores keys exactly as given, and an object appears whole or not at all.
type Driver interface {
	// Read reads length bytes at offset, or to the end when length is negative.
	Read(ctx context.Context, key string, offset, length int64) (Body, error)
	Stat(ctx context.Context, key string) (Object, error)
	// List gives every match, in any order.
	List(ctx context.Context, q Query) ([]Object, error)
	Put(ctx context.Context, key string, data []byte) error
	// PutIf writes only if the object is at version old. It never resends: a second attempt could
	// collide with the first, and only the caller can tell that from a rival.
	PutIf(ctx context.Context, key string, old Version, data []byte) (Version, error)
	// Upload publishes what was written on Close, unless ctx has been cancelled.
	Upload(ctx context.Context, key string) (io.WriteCloser, error)
	// Delete removes at most DeleteLimit keys. Absent keys are no error.
	Delete(ctx context.Context, keys []string) error
	DeleteLimit() int
	// Cause sorts an error of this driver, other than ErrConflict.
	Cause(err error) Cause
	Close() error
}

// Hierarchy is a Driver whose store may be a file system as well. Its directories outlive their files, and other
// engines give a file its name before its content.
type Hierarchy interface {
	// RemoveEmptyDirs removes the directories below dir that hold no file, and dir too unless keep is set.
	RemoveEmptyDirs(ctx context.Context, dir string, keep bool) error
}

// Cause is why a request failed.
type Cause int

// The causes. A write that failed as Interrupted, Unavailable or Other may have been applied; no other was.
const (
	Other       Cause = iota
	NotFound          // the store answered that the key is absent
	Conflict          // the condition of a write did not hold
	Denied            // the caller is known, and may not do this
	BadIdentity       // credentials are missing, wrong or expired
	Expired           // as BadIdentity, but they have worked, and may be renewed
	Misdirected       // the request was for the wrong region or time, and the driver now knows the right one
	NoBucket
	Full
	Exhausted   // the process could open no more files or sockets
	Unsupported // the store has no conditional writes
	Unreachable // the request was never sent
	Throttled
	Interrupted // the connection or the server failed midway
	Unavailable // a 503 that does not say whether it is Throttled or Interrupted
)

// ErrConflict is how drivers that compare for themselves report a condition that did not hold.
var ErrConflict = errors.New("the condition of the write does not hold")

// Mount is an opened location.
type Mount struct {
	Driver   Driver
	Prefix   string // of the table's keys in the bucket: empty, or ending in a slash
	Location string // the base path as Hudi spells it, without secrets
}

// Opener opens a URL of a scheme that it was registered for. It makes no request.
type Opener func(ctx context.Context, u *url.URL) (Mount, error)

var openers = map[string]Opener{}

// Register makes schemes known. Driver packages call it from init.
func Register(open Opener, schemes ...string) {
	for _, scheme := range schemes {
		openers[scheme] = open
	}
}

// Lookup returns the opener of a scheme, or nil.
func Lookup(scheme string) Opener { return openers[scheme] }
