package cursor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/versioned"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/protocol/token"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

const (
	dir    = ".hoodie/.aux/hudictl/consumers/"
	suffix = ".json"
)

// Consumer is a named reader's place in the table.
type Consumer struct {
	Name    string
	Updated time.Time
	token.Token
}

// Needs returns the earliest write, by instant, as of which the consumer may yet read the table.
// It reads on as long as that snapshot and all later ones keep their files. The result is false if it needs no write.
func (c Consumer) Needs(line timeline.Timeline) (timeline.Time, bool) {
	if c.Until != nil && c.Step == nil && len(c.Unread(line)) == 0 && !c.mayOweArchived(line) {
		return "", false
	}
	// A commit is read against the table just before it, so the last write of the covered, unbroken run is needed.
	var needed timeline.Time
	for _, write := range line.Writes() {
		if !c.Covers.Has(write.Time) || c.Step != nil && c.Step.Instant == write.Time {
			return cmp.Or(needed, write.Time), true
		}
		needed = write.Time
	}
	return needed, needed != ""
}

// FirstUnread returns a time before which the consumer has every write, and false if it will read nothing more.
func (c Consumer) FirstUnread(line timeline.Timeline) (timeline.Time, bool) {
	if _, reads := c.Needs(line); !reads {
		return "", false
	}
	return c.firstUnread(), true
}

func (c Consumer) firstUnread() timeline.Time {
	// The digit puts it between the last covered instant and the next.
	first := slices.Min(append([]timeline.Time{c.Covers.High + "0"}, c.Covers.Owed...))
	if c.Step != nil && c.Step.Instant != "" {
		first = min(first, c.Step.Instant)
	}
	return first
}

// mayOweArchived reports whether a consumer with an end may have yet to read a write that is older than the timeline.
func (c Consumer) mayOweArchived(line timeline.Timeline) bool {
	writes := line.Writes()
	return slices.ContainsFunc(append([]timeline.Time{c.Until.High}, c.Covers.Owed...), func(at timeline.Time) bool {
		return len(writes) > 0 && at < writes[0].Time && c.Until.Has(at) && !c.Covers.Has(at)
	})
}

// Behind returns the commits that the consumer has not read to their end, the archived ones among them.
func (c Consumer) Behind(ctx context.Context, h *history.History) ([]timeline.Instant, error) {
	archived, err := h.ArchivedSince(ctx, c.firstUnread())
	return c.Unread(timeline.New(slices.Concat(archived, h.Active))), err
}

// record is a consumer as it is stored.
type record struct {
	Cursor
	Updated time.Time `json:"updated"`
	// Nonce tells our own write from a rival's that is otherwise equal.
	Nonce string `json:"nonce"`
}

var nameSyntax = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$`)

func keyOf(name string) (string, error) {
	if !nameSyntax.MatchString(name) {
		return "", fault.Usage.New("bad_consumer_name", "%q cannot name a consumer: "+
			"use up to 100 letters, digits, dots, dashes and underscores, starting with a letter or digit", name)
	}
	return dir + name + suffix, nil
}

// Consumers returns the table's consumers by name. An unreadable one is an error, since nobody knows what it needs.
func Consumers(ctx context.Context, st *store.Store) ([]Consumer, error) {
	keys, err := st.Keys(ctx, dir)
	if err != nil {
		return nil, fmt.Errorf("list the consumers: %w", err)
	}
	var consumers []Consumer
	for _, key := range keys {
		name, ours := strings.CutSuffix(path.Base(key), suffix)
		if !ours || !nameSyntax.MatchString(name) {
			continue
		}
		keeper, err := OpenConsumer(ctx, st, name, nil, nil)
		if fault.IsDamaged(err) {
			return nil, unreadableError{name, err}
		}
		if err != nil {
			return nil, err
		}
		if keeper.version != "" {
			at, _ := token.Parse(keeper.record.Token) // Validate has parsed it
			consumers = append(consumers, Consumer{name, keeper.record.Updated, at})
		}
	}
	return consumers, nil
}

type unreadableError struct {
	name string
	error
}

func (e unreadableError) Unwrap() error { return e.error }

// UnreadableConsumer returns the name of the consumer that made Consumers fail, if a damaged one did.
func UnreadableConsumer(err error) (name string, ok bool) {
	unreadable, ok := errors.AsType[unreadableError](err)
	return unreadable.name, ok
}

// DeleteConsumer removes a consumer, readable or not, and reports whether there was one. A dry run only reports.
func DeleteConsumer(ctx context.Context, st *store.Store, name string, dryRun bool) (bool, error) {
	key, err := keyOf(name)
	if err != nil {
		return false, err
	}
	if _, err = st.Stat(ctx, key); errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	if err == nil && !dryRun {
		err = st.Delete(ctx, key)
	}
	return err == nil, err
}

// Stored is the Keeper of one consumer.
type Stored struct {
	store     *store.Store
	name, key string
	now       func() time.Time
	newID     func() string
	record    record
	version   store.Version // empty until the consumer exists
}

// OpenConsumer reads a consumer's cursor. The first Save creates it.
func OpenConsumer(
	ctx context.Context, st *store.Store, name string, now func() time.Time, newID func() string,
) (*Stored, error) {
	key, err := keyOf(name)
	if err != nil {
		return nil, err
	}
	k := &Stored{store: st, name: name, key: key, now: now, newID: newID}
	data, version, err := st.GetVersioned(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		return k, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read consumer %s: %w", name, err)
	}
	k.version = version
	if err := versioned.Decode(key, data, format, &k.record); err != nil {
		return nil, fmt.Errorf("%w; `hudictl consumer delete` removes consumer %s", err, name)
	}
	return k, nil
}

// Cursor implements Keeper.
func (k *Stored) Cursor() Cursor { return k.record.Cursor }

// Save implements Keeper.
func (k *Stored) Save(ctx context.Context, c Cursor) error {
	c.Format = format
	next := record{c, k.now().UTC(), k.newID()}
	data, err := json.Marshal(next)
	if err != nil {
		return err
	}
	version, err := k.store.CreateOrSwap(ctx, k.key, k.version, data)
	if store.Raced(err) {
		return k.inUse()
	}
	if err != nil {
		return fmt.Errorf("save consumer %s: %w", k.name, err)
	}
	k.record, k.version = next, version
	return nil
}

func (k *Stored) inUse() error {
	return fault.Busy.New("consumer_in_use",
		"another process has moved or deleted consumer %s; give each reader a name of its own", k.name)
}

// Explain returns the true cause of a failed read: if another process has moved the consumer, cleaning has followed it.
func (k *Stored) Explain(ctx context.Context, failure error) error {
	if errors.Is(failure, fault.HistoryChanged) {
		if now, err := OpenConsumer(ctx, k.store, k.name, nil, nil); err == nil && now.version != k.version {
			return k.inUse()
		}
	}
	return failure
}
