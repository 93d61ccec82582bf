// Package metacheck compares a metadata table with the store and the data files. It takes no lease and changes nothing.
package metacheck

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/hudi/fileview"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/hudi/metatable"
	"github.com/hudictl/hudictl/internal/hudi/metatable/record"
	"github.com/hudictl/hudictl/internal/store"
)

// Kind is a way in which a metadata table is wrong.
type Kind string

// The kinds of difference.
const (
	Gone             Kind = "listed_file_gone"  // the store lacks a file that is listed
	Unlisted         Kind = "file_not_listed"   // the list lacks a committed file
	Stray            Kind = "stray_file"        // the store has a file that neither the list nor a commit names
	WrongSize        Kind = "wrong_size"        // a file has not the size that is listed
	WrongStatistic   Kind = "wrong_statistic"   // the rows of a file or a partition contradict its record
	MissingStatistic Kind = "missing_statistic" // an indexed column of a file or a partition has no record
	Behind           Kind = "commit_not_known"  // a commit never reached the metadata table
	Unreadable       Kind = "unreadable"        // the metadata table or a data file cannot be read
)

// Difference is one thing that is wrong.
type Difference struct {
	Kind Kind `json:"kind"`
	// Path is that of a file or a partition within the table. For Behind it is the commit's instant.
	Path   string `json:"path"`
	Column string `json:"column,omitempty"`
	// Size is the file's on the store, where the list differs from that.
	Size    int64  `json:"size,omitempty"`
	Message string `json:"message"`
}

// Report is the result of a comparison.
type Report struct {
	// Checked and Unchecked divide the metadata table's partitions.
	Checked   []string `json:"checked"`
	Unchecked []string `json:"unchecked"`
	// Files counts the files that are listed, and Statistics the records that were compared with rows.
	Files       int          `json:"files"`
	Statistics  int          `json:"statistics"`
	Differences []Difference `json:"differences"`
}

// Options choose how much is compared.
type Options struct {
	// FilesOnly leaves out statistics, for which the footer of each live base file and all of each live log is read.
	FilesOnly bool
}

// Run compares the metadata table of a table whose timeline has been listed, or fails with metatable.ErrAbsent.
// Writers may be at work meanwhile: if the timeline moves, a difference must show twice to be reported.
func Run(ctx context.Context, st *store.Store, cfg *config.Table, h *history.History, opts Options) (Report, error) {
	c := &comparison{Options: opts, store: st, config: cfg, history: h}
	first, err := c.look(ctx)
	if err != nil || len(first.Differences) == 0 {
		return first, err
	}
	before := c.history
	if c.history, err = before.Reload(ctx, cfg); err != nil {
		return Report{}, err
	}
	if slices.Equal(c.history.Active, before.Active) {
		return first, nil
	}
	second, err := c.look(ctx)
	second.Differences = common(second.Differences, first.Differences)
	return second, err
}

func common(found, earlier []Difference) []Difference {
	subject := func(d Difference) Difference { return Difference{Kind: d.Kind, Path: d.Path, Column: d.Column} }
	seen := map[Difference]bool{}
	for _, d := range earlier {
		seen[subject(d)] = true
	}
	return slices.DeleteFunc(found, func(d Difference) bool { return !seen[subject(d)] })
}

// comparison is a table that is being compared, and the report of the current look at it.
type comparison struct {
	Options
	Report
	store    *store.Store
	config   *config.Table
	history  *history.History
	metadata *metatable.Table
	// view is made from the store's own listing.
	view *fileview.View
}

// look compares once. It starts again, on a new timeline, if a file is deleted under it.
func (c *comparison) look(ctx context.Context) (Report, error) {
	moved := func(err error) bool { return fault.IsMoved(err) || errors.Is(err, store.ErrNotFound) }
	err := fault.LookAgain(moved, func() error {
		err := c.run(ctx)
		if moved(err) {
			now, err := c.history.Reload(ctx, c.config)
			if err != nil {
				return err
			}
			c.history = now
		}
		return err
	})
	if err != nil {
		return Report{}, err
	}
	checked := func(name string) bool { return slices.Contains(c.Checked, name) }
	c.Unchecked = slices.DeleteFunc(append([]string{}, c.config.MetadataPartitions()...), checked)
	slices.SortStableFunc(c.Differences, func(a, b Difference) int { return cmp.Compare(a.Path, b.Path) })
	return c.Report, nil
}

func (c *comparison) run(ctx context.Context) (err error) {
	c.Report = Report{Checked: []string{}, Differences: []Difference{}}
	if c.metadata, err = metatable.Open(ctx, c.store, c.config, c.history); err != nil {
		return c.unreadable(err)
	}
	c.view, err = fileview.Load(ctx, c.store, c.config, c.history, fileview.Options{AllowDamage: true, Thorough: true})
	if history.Unreadable(err) {
		c.view, err = fileview.Load(ctx, c.store, c.config, c.history, fileview.Options{AllowDamage: true})
	}
	if err != nil {
		return err
	}
	listed, err := c.metadata.Files(ctx, nil)
	if err != nil {
		return c.unreadable(err)
	}
	for _, write := range c.metadata.Behind() {
		c.add(Difference{Kind: Behind, Path: string(write.Time)}, "commit %s never reached the metadata table", write.Time)
	}
	if err := c.compareFiles(ctx, listed); err != nil {
		return err
	}
	c.Checked = append(c.Checked, record.FilesPartition)
	if c.FilesOnly || !c.metadata.Has(record.ColumnStatsPartition) {
		return nil
	}
	return c.unreadable(c.compareStatistics(ctx))
}

// unreadable makes a difference of an error that says that the metadata table is broken, and returns any other.
func (c *comparison) unreadable(err error) error {
	if !fault.IsDamaged(err) && fault.CodeOf(err) != metatable.CodeRefused {
		return err
	}
	c.add(Difference{Kind: Unreadable, Path: metatable.Dir}, "%v", err)
	return nil
}

func (c *comparison) add(d Difference, format string, args ...any) {
	d.Message = fmt.Sprintf(format, args...)
	c.Differences = append(c.Differences, d)
}
