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
	// FilesOnly leaves out statistics, which take reading the footer of every live base file, and every live log whole.
	FilesOnly bool
}

// Run compares the metadata table of a table whose timeline has been listed, or fails with metatable.ErrAbsent.
// Writers may be at work meanwhile: if the timeline moves, a difference must show twice to be reported.
func Run(ctx context.Context, st *store.Store, cfg *config.Table, h *history.History, options Options) (Report, error) {
	const attempts = 4
	var earlier *Report
	for attempt := 1; ; attempt++ {
		report, err := look(ctx, st, cfg, h, options)
		if err == nil && earlier != nil {
			report.Differences = common(report.Differences, earlier.Differences)
			return report, nil
		}
		overtaken := errors.Is(err, store.ErrNotFound) || err != nil && fault.CodeOf(err) == "timeline_changed"
		if err == nil && len(report.Differences) == 0 || err != nil && !overtaken || attempt == attempts {
			return report, err
		}
		now, reloadErr := h.Reload(ctx, cfg)
		if reloadErr != nil {
			return Report{}, reloadErr
		}
		if err == nil {
			if slices.Equal(now.Active, h.Active) {
				return report, nil
			}
			earlier = &report
		}
		h = now
	}
}

func common(found, earlier []Difference) []Difference {
	subject := func(d Difference) Difference { return Difference{Kind: d.Kind, Path: d.Path, Column: d.Column} }
	seen := map[Difference]bool{}
	for _, d := range earlier {
		seen[subject(d)] = true
	}
	return slices.DeleteFunc(found, func(d Difference) bool { return !seen[subject(d)] })
}

// comparison is one look at a table.
type comparison struct {
	Report
	store    *store.Store
	config   *config.Table
	history  *history.History
	metadata *metatable.Table
	// view is made from the store's own listing.
	view *fileview.View
}

func look(ctx context.Context, st *store.Store, cfg *config.Table, h *history.History, options Options) (Report, error) {
	c := &comparison{Report: Report{Checked: []string{}, Differences: []Difference{}}, store: st, config: cfg, history: h}
	if err := c.run(ctx, options); err != nil {
		return Report{}, err
	}
	c.Unchecked = slices.DeleteFunc(append([]string{}, cfg.MetadataPartitions()...), func(name string) bool { return slices.Contains(c.Checked, name) })
	slices.SortStableFunc(c.Differences, func(a, b Difference) int { return cmp.Compare(a.Path, b.Path) })
	return c.Report, nil
}

func (c *comparison) run(ctx context.Context, options Options) (err error) {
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
	if options.FilesOnly || !c.metadata.Has(record.ColumnStatsPartition) {
		return nil
	}
	return c.unreadable(c.compareStatistics(ctx))
}

// unreadable makes a difference of an error that says that the metadata table is broken, and returns any other.
func (c *comparison) unreadable(err error) error {
	if err == nil || fault.CodeOf(err) != fault.CodeDamaged && fault.CodeOf(err) != metatable.CodeRefused {
		return err
	}
	c.add(Difference{Kind: Unreadable, Path: metatable.Dir}, "%v", err)
	return nil
}

func (c *comparison) add(d Difference, format string, args ...any) {
	d.Message = fmt.Sprintf(format, args...)
	c.Differences = append(c.Differences, d)
}
