package config

import (
	"context"
	"errors"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/store"
)

// Where the properties are, and where Hudi keeps their old content while it replaces them.
const (
	Key       = ".hoodie/hoodie.properties"
	BackupKey = Key + ".backup"
)

// Load reads a table's properties, from their backup if the main file is missing or damaged.
func Load(ctx context.Context, st *store.Store) (*Table, error) {
	var damage error
	// An update may end between two reads, taking the backup with it, so the main file is tried again.
	for _, key := range []string{Key, BackupKey, Key} {
		data, err := st.Get(ctx, key)
		if errors.Is(err, store.ErrNotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		values, err := Parse(data)
		if err == nil && values[keyVersion] == "" {
			err = errors.New("it lacks " + keyVersion) // Hudi has written one since 0.6, so the file is cut short
		}
		if err != nil {
			damage = fault.Damaged(key, err)
			continue
		}
		t, err := FromProperties(values)
		if err == nil {
			t.FromBackup, t.header = key == BackupKey, string(javaHeader.Find(data))
		}
		return t, err
	}
	if damage != nil {
		return nil, damage
	}
	return nil, fault.NoTable.New("no_table",
		"no Hudi table at %s: it has no %s; create one with `hudictl init` or `hudictl write --create`", st.Location(), Key)
}
