package doctor

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/store"
)

// checkProperties leaves Config nil if nothing more can be examined.
func (e *exam) checkProperties(ctx context.Context) error {
	cfg, err := config.Load(ctx, e.store)
	if fault.IsDamaged(err) || errors.Is(err, fault.NoTable) {
		return e.reportLostProperties(ctx, err)
	}
	if err != nil {
		return err
	}
	e.Config = cfg
	backup, err := e.store.Get(ctx, config.BackupKey)
	if err != nil {
		return store.UnlessNotFound(err)
	}
	main, err := e.store.Get(ctx, config.Key)
	if store.UnlessNotFound(err) != nil {
		return err
	}
	// The checksum covers only the table's name, so a file that is cut after it still passes for whole.
	cut := len(main) < len(backup) && bytes.HasPrefix(backup, main)
	if _, flaw := config.Parse(backup); flaw != nil || !cfg.FromBackup && !cut {
		return nil
	}
	return e.reportBackedUp(ctx, backup)
}

func (e *exam) reportBackedUp(ctx context.Context, backup []byte) error {
	main, err := e.stat(ctx, config.Key)
	if err != nil {
		return err
	}
	kept, err := e.stat(ctx, config.BackupKey)
	if kept == nil || err != nil {
		return err
	}
	p := e.report(Error, "damaged_properties",
		"the table's properties are whole only in their backup, which not every reader uses")
	if main == nil {
		p.because("%s is missing", config.Key)
	} else {
		p.because("%s is damaged, and has %s", config.Key, phrase.Plural(main.Size, "byte"))
	}
	p.because("%s is whole, and has %s", config.BackupKey, phrase.Plural(kept.Size, "byte")).
		repairable("Write them again from the backup.", Fix{
			Done:   "wrote the properties again from their backup",
			Stages: [][]Change{{{Key: config.Key, Old: main, Content: backup}}, removal(*kept)},
		})
	return nil
}

// reportLostProperties passes on that there is no table, unless a timeline shows that there was one.
func (e *exam) reportLostProperties(ctx context.Context, cause error) error {
	evidence := cause.Error()
	if errors.Is(cause, fault.NoTable) {
		key, err := history.AnyFile(ctx, e.store)
		if key == "" {
			return cmp.Or(err, cause)
		}
		evidence = config.Key + " is missing, although the timeline has files such as " + key
	}
	e.report(Error, "lost_properties",
		"the table's properties are lost, so no engine can open it, and nothing else was checked").
		because("%s", evidence).because("%s is missing or damaged too", config.BackupKey).
		byHand("Put %s back from a backup, or copy it from a table that the same job has made. "+
			"A guess at the key, the partitions or the merge mode would give wrong rows, so repair makes none.", config.Key)
	return nil
}
