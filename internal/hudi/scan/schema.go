package scan

import (
	"context"
	"fmt"
	"slices"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/timeline"
)

// TableSchema returns the table's columns as they were with the writes that include chooses, or all if it is nil,
// and the write that recorded them. The schema is nil for a table that has none yet.
//
// These are the columns that a reader sees, and not always those to write. As in Spark, they include partition columns
// that files leave out, and a number from which a time partition is formatted is text.
func TableSchema(ctx context.Context, cfg *config.Table, h *history.History, include func(timeline.Instant) bool) (*schema.Schema, timeline.Time, error) {
	s, at, err := recordedSchema(ctx, cfg, h, include)
	if s == nil {
		return nil, "", err
	}
	s = withPartitionColumns(cfg, s)
	for i, field := range s.Fields {
		if shownAsText(cfg, field) {
			s.Fields[i] = schema.Field{Name: field.Name, Type: schema.Of(schema.String), Nullable: field.Nullable}
		}
	}
	return s, at, nil
}

func shownAsText(cfg *config.Table, field schema.Field) bool {
	return cfg.KeyGenerator == "TIMESTAMP" && (field.Type.Kind == schema.Long || field.Type.Kind == schema.Int) &&
		slices.Contains(cfg.PartitionFields, field.Name)
}

// withStoredNumbers undoes what shownAsText does to a schema, since such a column may also order the rows.
func withStoredNumbers(ctx context.Context, cfg *config.Table, h *history.History, at timeline.Time, shown *schema.Schema) (*schema.Schema, error) {
	if cfg.KeyGenerator != "TIMESTAMP" {
		return shown, nil
	}
	recorded, _, err := recordedSchema(ctx, cfg, h, upTo(at))
	if recorded == nil {
		return shown, err
	}
	fields := slices.Clone(shown.Fields)
	for _, field := range recorded.Fields {
		if i, ok := shown.Find(field.Name); ok && shownAsText(cfg, field) && fields[i].Type.Kind == schema.String {
			fields[i] = field
		}
	}
	return shown.WithFields(fields), nil
}

// upTo chooses the writes that are no later than a time, or all.
func upTo(at timeline.Time) func(timeline.Instant) bool {
	return func(write timeline.Instant) bool { return at == "" || write.Time <= at }
}

func recordedSchema(ctx context.Context, cfg *config.Table, h *history.History, include func(timeline.Instant) bool) (*schema.Schema, timeline.Time, error) {
	at, commit, err := schemaCommit(ctx, h, include)
	if err != nil {
		return nil, "", err
	}
	text, source := cfg.CreateSchema, config.Key
	if commit != nil {
		text, source = commit.Extra[timeline.SchemaKey], "commit "+string(at)
	}
	if text == "" {
		return nil, "", nil
	}
	s, err := schema.ParseAvro(text)
	if err != nil {
		return nil, "", fault.Refused.New("unsupported_schema", "the table's schema, in %s: %w", source, err)
	}
	return s, at, nil
}

// schemaCommit returns the chosen write that has the schema, if there is one.
func schemaCommit(ctx context.Context, h *history.History, include func(timeline.Instant) bool) (timeline.Time, *timeline.Commit, error) {
	for _, archived := range []bool{false, true} {
		writes := h.Active
		if archived {
			var err error
			if writes, err = h.Archived(ctx); err != nil {
				return "", nil, err
			}
		}
		if include != nil {
			writes = writes.Writes().Completed().Filter(include)
		}
		at, commit, err := h.SchemaCommit(ctx, writes)
		if err != nil {
			return "", nil, fmt.Errorf("read the table's schema: %w", err)
		}
		if commit != nil {
			return at, commit, nil
		}
	}
	return "", nil, nil
}

// withPartitionColumns adds those that a table keeps in its paths only. They are text unless it was created with them.
func withPartitionColumns(cfg *config.Table, s *schema.Schema) *schema.Schema {
	if !cfg.DropsPartitionColumns {
		return s
	}
	created, err := schema.ParseAvro(cfg.CreateSchema)
	if err != nil {
		created = new(schema.Schema)
	}
	fields := slices.Clone(s.Fields)
	for _, name := range cfg.PartitionFields {
		if _, has := s.Find(name); has {
			continue
		}
		field := schema.Field{Name: name, Type: schema.Of(schema.String), Nullable: true}
		if i, ok := created.Find(name); ok {
			field = created.Fields[i]
		}
		fields = append(fields, field)
	}
	return s.WithFields(fields)
}
