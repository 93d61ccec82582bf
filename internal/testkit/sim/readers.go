package sim

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/table"
)

// reader is a script that follows the table's changes into a copy of its own. Its maps are replaced, and never changed.
type reader struct {
	token string
	rows  rows
	// seen holds every value that it was given.
	seen map[int64]bool
	// undos and cleans are the world's counts when it began. Only later ones can excuse an exit 13.
	undos, cleans int
	// spared says that the table has held its cursor, and that upkeep must keep what it needs.
	spared bool
	// duplicates says that the table was known to have some.
	duplicates bool
}

// delivery is one row of a read.
type delivery struct {
	Key, Value int64
	Op         string `json:"_op"`
}

// deliveries returns the rows of a batch, each of which must have all the columns that it was written with.
func (p *process) deliveries(batch table.Batch) []delivery {
	var names []string
	for _, field := range batch.Record.Schema().Fields() {
		names = append(names, field.Name)
	}
	all := make([]delivery, batch.Record.NumRows())
	for i := range all {
		f := fieldsAt(names, batch.Record.Columns(), i)
		if err := f.checkWhole(); err != nil {
			p.whileAlive(func(w *world) { w.violate(Whole, "to %s, %v", p.name, err) })
		}
		all[i] = delivery{Key: f["key"], Value: f["value"]}
		if op := slices.Index(names, "_op"); op >= 0 {
			all[i].Op = batch.Record.Column(op).ValueStr(i)
		}
	}
	return all
}

// collect reads a snapshot, which the table must have held at some moment of the read.
func collect() command {
	return command{name: "collect", run: onTable(func(ctx context.Context, p *process, t *table.Table) error {
		var before reader
		p.whileAlive(func(w *world) { before = w.newReader() })
		got, err := p.read(ctx, t, table.CollectOptions{}, before)
		if err == nil {
			p.expectSnapshot(Atomic, got)
		}
		return p.excuse(before, err)
	})}
}

// read returns the rows of a read that gives each key once.
func (p *process) read(ctx context.Context, t *table.Table, opts table.CollectOptions, before reader) (rows, error) {
	got := rows{}
	for batch, err := range t.Collect(ctx, opts) {
		if err != nil {
			return nil, err
		}
		for _, row := range p.deliveries(batch) {
			if err := got.add(rows{row.Key: row.Value}); err != nil && !before.duplicates {
				p.whileAlive(func(w *world) { w.violate(Once, "to %s, %v", p.name, err) })
			}
		}
	}
	return got, nil
}

func (p *process) expectSnapshot(invariant Invariant, got rows) {
	p.whileAlive(func(w *world) {
		if !w.model.held(got, p.born) {
			w.violate(invariant, "%s has rows that the table never held while it ran: against the latest, it %s",
				p.name, got.difference(w.model.rows))
		}
	})
}

// newReader counts a clean or a rollback that is under way as a later one.
func (w *world) newReader() reader {
	r := reader{rows: rows{}, seen: map[int64]bool{}, undos: w.undos, cleans: w.cleans, duplicates: w.duplicated}
	if w.halfRestored() {
		r.undos--
	}
	return r
}

// excuse drops an exit 13 that has a reason, and the complaint about a file that is lost.
func (p *process) excuse(r reader, err error) error {
	p.whileAlive(func(w *world) {
		if fault.KindOf(err) == fault.HistoryChanged && (w.undos > r.undos || w.cleans > r.cleans && !r.spared) {
			w.reached["state: a reader is told that history has changed"]++
			err = nil
		}
		if err != nil && fault.CodeOf(err) == "missing_file" && w.memory.notes[lossNote] != "" {
			err = nil
		}
	})
	return err
}

func (w *world) reader(name string) reader {
	r, known := w.memory.readers[name]
	if !known {
		r = w.newReader()
	}
	r.rows, r.seen = maps.Clone(r.rows), maps.Clone(r.seen)
	return r
}

func (r *reader) take(row delivery) (again bool) {
	if row.Op == "delete" {
		delete(r.rows, row.Key)
		return false
	}
	again = r.seen[row.Value]
	r.rows[row.Key], r.seen[row.Value] = row.Value, true
	return again
}

// follow reads changes from a token, at most limit rows unless that is 0. It keeps rows and token together, so it must
// get each row once.
func follow(name string, limit int64) command {
	return command{name: fmt.Sprintf("follow %s by token, limit %d", name, limit),
		run: onTable(func(ctx context.Context, p *process, t *table.Table) error {
			var r reader
			p.whileAlive(func(w *world) { r = w.reader(name) })
			for batch, err := range t.Collect(ctx, table.CollectOptions{Changes: true, Token: r.token, Limit: limit}) {
				if err != nil {
					if err = p.excuse(r, err); err == nil {
						p.whileAlive(func(w *world) { delete(w.memory.readers, name) })
					}
					return err
				}
				given := p.deliveries(batch)
				p.whileAlive(func(w *world) {
					for _, row := range given {
						if r.take(row) {
							w.violate(Consumers, "%s is given value %d of key %d again", p.name, row.Value, row.Key)
						}
					}
					r.token = batch.Token
					w.memory.readers[name] = r
				})
				if batch.CaughtUp {
					p.expectSnapshot(Consumers, r.rows)
				}
			}
			return nil
		})}
}

// terminal is the standard output of a process.
type terminal struct {
	process *process
	bytes.Buffer
}

func (t *terminal) Write(text []byte) (int, error) {
	t.process.whileAlive(func(*world) { t.Buffer.Write(text) })
	return len(text), nil
}

// consume reads changes as a named consumer, which is given each row at least once.
func consume(name string) command {
	return command{name: "consume " + name, run: onTable(func(ctx context.Context, p *process, t *table.Table) error {
		var r reader
		var fresh bool
		p.whileAlive(func(w *world) {
			r, fresh = w.reader(name), w.memory.notes["restart "+name] != ""
			w.memory.readers[name] = r
		})
		if fresh {
			return p.restartConsumer(ctx, t, name)
		}
		out := &terminal{process: p}
		_, err := t.Export(ctx, out, table.ExportOptions{CollectOptions: table.CollectOptions{Changes: true}, Consumer: name})
		p.world.locked(func() {
			r = p.world.reader(name)
			for text := range strings.Lines(out.String()) {
				if row := new(delivery); json.Unmarshal([]byte(text), row) == nil {
					r.take(*row)
				}
			}
			r.spared = r.spared || err == nil && p.world.cleans == r.cleans
			p.world.memory.readers[name] = r
		})
		if err == nil {
			p.expectSnapshot(Consumers, r.rows)
		} else if err = p.excuse(r, err); err == nil {
			p.whileAlive(func(w *world) { w.memory.notes["restart "+name] = "yes" })
		}
		return err
	})}
}

// restartConsumer forgets a consumer that has been told to start afresh.
func (p *process) restartConsumer(ctx context.Context, t *table.Table, name string) error {
	_, err := t.DeleteConsumer(ctx, name, false)
	if err == nil {
		p.whileAlive(func(w *world) {
			delete(w.memory.readers, name)
			delete(w.memory.notes, "restart "+name)
		})
	}
	return err
}

func dropConsumer(name string) command {
	return plainly("consumer delete "+name, func(ctx context.Context, t *table.Table) (bool, error) {
		return t.DeleteConsumer(ctx, name, false)
	})
}
