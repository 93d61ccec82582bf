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
}

func (m model) next() model {
	m.rows, m.write = maps.Clone(m.rows), m.write+1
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

func (m model) upsert(input []row) (counts table.WriteResult) {
	chosen, wiped := map[rowKey]row{}, map[rowKey]bool{}
	for _, r := range input {
		held, repeated := chosen[m.key(r)]
		if wiped[m.key(r)] = wiped[m.key(r)] || r.TS == nil; repeated {
			counts.Stale++
		}
		if !repeated || !m.ranked || r.TS == nil || held.TS == nil || *r.TS >= *held.TS {
			chosen[m.key(r)] = r
		}
	}
	for key, r := range chosen {
		switch stored, found := m.rows[key]; {
		case found && m.byTime && !wiped[key] && *r.TS < *stored.TS:
			counts.Stale++
		case r.deletes() && found:
			counts.Deleted++
			delete(m.rows, key)
		case r.deletes():
			counts.NotFound++
		case found:
			counts.Updated++
			m.put(r)
		default:
			counts.Inserted++
			m.put(r)
		}
	}
	return counts
}

// keep applies records one at a time, each over the row that is there.
func (m model) keep(input []row) {
	for _, r := range input {
		s, found := m.rows[m.key(r)]
		r.Part, r.TS, r.N, r.Tags = cmp.Or(r.Part, s.Part), cmp.Or(r.TS, s.TS), cmp.Or(r.N, s.N), cmp.Or(r.Tags, s.Tags)
		if !found || !m.byTime || *r.TS >= *s.TS {
			m.put(r)
		}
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

func (m model) overwrite(input []row, replaced func(row) bool) {
	maps.DeleteFunc(m.rows, func(_ rowKey, r row) bool { return replaced(r) })
	for _, r := range input {
		m.put(r)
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
