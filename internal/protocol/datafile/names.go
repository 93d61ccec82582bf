package datafile

import (
	"cmp"
	"context"
	"path"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/parallel"
	"github.com/hudictl/hudictl/internal/format/keygen"
	"github.com/hudictl/hudictl/internal/store"
)

// Names keeps partitions apart on a file system that takes two names for one, by their case or their Unicode form.
// A commit would name a path there that no listing shows. It is safe for concurrent use.
type Names struct {
	store       *store.Store
	ignoresCase func() bool

	mu parallel.IOMutex
	// known holds the directories that were listed or let through, and folded maps their folded names to them.
	known  map[string]bool
	folded map[string]string
	listed map[string]bool
}

// NewNames makes no request, and nor does Clash in a bucket.
func NewNames(st *store.Store) *Names {
	return &Names{
		store: st, ignoresCase: sync.OnceValue(st.IgnoresCase),
		known: map[string]bool{}, folded: map[string]string{}, listed: map[string]bool{},
	}
}

// Clash returns a directory, stored or given earlier, that the store cannot tell from one of a partition's, or "".
func (n *Names) Clash(ctx context.Context, partition string) (string, error) {
	beyondASCII := strings.ContainsFunc(partition, func(r rune) bool { return r > unicode.MaxASCII })
	if partition == "" || !n.ignoresCase() && (!beyondASCII || !n.store.IsLocal()) {
		return "", nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	parent := ""
	for name := range strings.SplitSeq(partition, "/") {
		dir := path.Join(parent, name)
		if other, err := n.admit(ctx, parent, dir); other != "" || err != nil {
			return other, err
		}
		parent = dir
	}
	return "", nil
}

// admit adds a directory to the known ones, or returns the one that it clashes with.
func (n *Names) admit(ctx context.Context, parent, dir string) (other string, _ error) {
	if !n.listed[parent] {
		if err := n.list(ctx, parent); err != nil {
			return "", err
		}
	}
	if n.known[dir] {
		return "", nil
	}
	other = n.folded[fold(dir)]
	if other != "" && n.ignoresCase() {
		return other, nil
	}
	// Whatever its rules are, a file system that opens a directory which it does not list has taken it for another.
	files, dirs, err := n.store.ListDir(ctx, dir)
	if err != nil {
		return "", err
	}
	if len(files)+len(dirs) == 0 {
		n.add(dir)
		return "", nil
	}
	if err := n.list(ctx, parent); err != nil || n.known[dir] {
		return "", err
	}
	return cmp.Or(n.folded[fold(dir)], path.Join(parent, "*")), nil
}

func (n *Names) list(ctx context.Context, parent string) error {
	_, dirs, err := n.store.ListDir(ctx, parent)
	for _, dir := range dirs {
		if !n.known[dir] {
			n.add(dir)
		}
	}
	n.listed[parent] = err == nil
	return err
}

func (n *Names) add(dir string) { n.known[dir], n.folded[fold(dir)] = true, dir }

func fold(name string) string { return norm.NFC.String(cases.Fold().String(norm.NFD.String(name))) }

// check refuses new partitions that clash. It runs after they are made, since another writer may be making the other.
func (n *Names) check(ctx context.Context, partitions []string) error {
	for _, partition := range partitions {
		other, err := n.Clash(ctx, partition)
		if err != nil {
			return err
		}
		if other != "" {
			return fault.Refused.New("partition_clash",
				"this file system takes the partition %q for %q: %s", partition, other, keygen.ClashRemedy)
		}
	}
	return nil
}
