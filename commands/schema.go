package commands

import (
	"context"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/hudictl/hudictl/table"
)

func schemaCommand() *command {
	return &command{
		name:    "schema",
		heading: reading,
		args:    "TABLE",
		summary: "show the table's columns",
		about:   "The formats list and avro are those that --schema takes.",
		examples: []string{
			"hudictl schema ./trips",
			"hudictl schema ./trips --format avro > trips.avsc",
		},
		flags: []cli.Flag{choiceFlag("format", "table", "the `FORMAT`", "table", "list", "avro")},
		run:   onTable(runSchema),
	}
}

func runSchema(ctx context.Context, s *session, t *table.Table) error {
	schema, err := t.Schema(ctx)
	if err != nil {
		return err
	}
	switch format := s.flags.String("format"); {
	case len(schema.Columns) == 0 && !s.json:
		s.log.Info("the table has no columns yet: its first write will give it some")
		return nil
	case format == "avro":
		return s.printJSON(schema.Avro)
	case s.json:
		return s.printJSON(schema)
	case format == "list":
		return s.printLines([]string{printable(schema.Text)})
	}
	return s.printColumns(schema.Columns)
}

func (s *session) printColumns(columns []table.Column) error {
	rows := make([][]string, len(columns))
	for i, c := range columns {
		var notes []string
		for n, applies := range []bool{c.Key, c.Partition, c.Ordering, !c.Nullable} {
			if applies {
				notes = append(notes, []string{"key", "partition", "ordering", "not null"}[n])
			}
		}
		rows[i] = []string{c.Name, c.Type, strings.Join(notes, ", ")}
	}
	return s.printTable([]column{{title: "COLUMN"}, {title: "TYPE", shrink: true}, {title: "NOTES"}}, rows)
}
