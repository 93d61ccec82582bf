package keyed_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hudictl/hudictl/table"
)

// row is a record of the input, or a row of the table. A nil field is one that a record lacks.
type row struct {
	ID      int     `json:"id"`
	Part    *string `json:"part,omitempty"`
	TS      *int    `json:"ts,omitempty"`
	N       *int    `json:"n,omitempty"`
	Tags    *[]int  `json:"tags,omitempty"`
	Deleted *bool   `json:"_hoodie_is_deleted,omitempty"`

	// write numbers the write that stored the row.
	write int
}

const modelSchema = "id:long,part:string,ts:long,n:long,tags:list<long>,_hoodie_is_deleted:boolean"

func (r row) String() string {
	text, _ := json.Marshal(r)
	return string(text)
}

func (r row) deletes() bool { return r.Deleted != nil && *r.Deleted }

func lines(rows []row) string {
	var text strings.Builder
	for _, r := range rows {
		fmt.Fprintln(&text, r)
	}
	return text.String()
}

type rowKey struct {
	part string
	id   int
}

// model is what a table holds, by the rules as the manual gives them.
type model struct {
	rows   map[rowKey]row
	global bool
	// byTime says that ts decides between an input row and a stored one, and ranked that it does between input rows.
	byTime, ranked bool
	write          int
	// deleted holds the greatest ts with which each key has been deleted.
	deleted map[rowKey]int
	// overwriting is the first of the staged overwrites that the next would add to, or 0. deletedThere holds their
	// deletes.
	overwriting  int
	deletedThere map[rowKey]int
}

func (m model) next() model {
	m.rows, m.deleted, m.deletedThere, m.write = maps.Clone(m.rows), maps.Clone(m.deleted), maps.Clone(m.deletedThere),
		m.write+1
	return m
}

func (m model) key(r row) rowKey {
	if m.global {
		return rowKey{id: r.ID}
	}
	return rowKey{*r.Part, r.ID}
}

func (m model) put(r row) {
	r.write = m.write
	m.rows[m.key(r)] = r
}

// apply is the whole rule, for one row. So what it makes of an input cannot depend on where that is cut into writes.
func (m model) apply(r row) {
	key := m.key(r)
	stored, found := m.rows[key]
	deletedAt, wasDeleted := m.deleted[key]
	if m.byTime && r.deletes() && r.TS != nil && (!wasDeleted || *r.TS > deletedAt) {
		m.deleted[key] = *r.TS
	}
	switch {
	case m.byTime && found && r.TS != nil && *r.TS < *stored.TS:
	case r.deletes():
		delete(m.rows, key)
	case found || !wasDeleted || *r.TS >= deletedAt:
		m.put(r)
	}
}

// winners leaves the rows that a version 6 table by commit time takes of one write: each key's greatest since its last
// delete with no ts.
func (m model) winners(input []row) []row {
	if !m.ranked || m.byTime {
		return input
	}
	chosen := map[rowKey]row{}
	for _, r := range input {
		if held, repeated := chosen[m.key(r)]; !repeated || r.TS == nil || held.TS == nil || *r.TS >= *held.TS {
			chosen[m.key(r)] = r
		}
	}
	return slices.Collect(maps.Values(chosen))
}

// upsert leaves it open whether a row that changes nothing is stale or not found.
func (m model) upsert(input []row) (counts table.WriteResult) {
	before := maps.Clone(m.rows)
	for _, r := range m.winners(input) {
		m.apply(r)
	}
	for key, r := range m.rows {
		if _, found := before[key]; !found {
			counts.Inserted++
		} else if r.write == m.write {
			counts.Updated++
		}
	}
	counts.Deleted = int64(len(before)-len(m.rows)) + counts.Inserted
	counts.Stale = int64(len(input)) - counts.Inserted - counts.Updated - counts.Deleted
	return counts
}

// keep applies records one at a time, each over the row that is there.
func (m model) keep(input []row) {
	for _, r := range input {
		s := m.rows[m.key(r)]
		if r.TS == nil {
			r.Part, r.TS, r.N, r.Tags = cmp.Or(r.Part, s.Part), s.TS, cmp.Or(r.N, s.N), cmp.Or(r.Tags, s.Tags)
			m.put(r)
			continue
		}
		r.Part, r.N, r.Tags = cmp.Or(r.Part, s.Part), cmp.Or(r.N, s.N), cmp.Or(r.Tags, s.Tags)
		m.apply(r)
	}
}

func (m model) delete(input []row) (counts table.WriteResult) {
	for _, r := range input {
		if _, found := m.rows[m.key(r)]; found {
			counts.Deleted++
		} else {
			counts.NotFound++
		}
		delete(m.rows, m.key(r))
	}
	return counts
}

// overwrite upserts the input into what the overwrites that it adds to have brought, and lays that over the rows that
// stay.
func (m model) overwrite(input []row, replaced func(row) bool, forgotten func(rowKey) bool) {
	brought := m
	brought.rows, brought.deleted = maps.Clone(m.rows), m.deletedThere
	maps.DeleteFunc(brought.rows, func(_ rowKey, r row) bool { return r.write < m.overwriting })
	maps.DeleteFunc(m.rows, func(_ rowKey, r row) bool { return r.write >= m.overwriting || replaced(r) })
	for _, r := range input {
		delete(m.rows, m.key(r))
	}
	for _, r := range m.winners(input) {
		wiped := slices.ContainsFunc(input, func(other row) bool { return other.TS == nil && m.key(other) == m.key(r) })
		if held, found := brought.rows[m.key(r)]; m.byTime || !m.ranked || !found || wiped || *r.TS >= *held.TS {
			brought.apply(r)
		}
	}
	maps.Copy(m.rows, brought.rows)
	maps.DeleteFunc(m.deleted, func(key rowKey, _ int) bool { return forgotten(key) })
	for key, ts := range m.deletedThere {
		if held, found := m.deleted[key]; !found || ts > held {
			m.deleted[key] = ts
		}
	}
}

// writtenAfter returns the rows that later writes stored, or with -1 all.
func (m model) writtenAfter(write int) (rows []string) {
	for _, r := range m.rows {
		if r.write > write {
			rows = append(rows, r.String())
		}
	}
	return slices.Sorted(slices.Values(rows))
}
