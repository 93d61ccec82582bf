package main

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"time"
)

// trips describes a file of taxi trips. A trip's number decides its id and city; its round, all the rest.
type trips struct {
	format string // csv or jsonl
	count  int
	first  int // the number of the first trip
	gap    int // trips left out after each one
	round  int // a later round updates an earlier one
	zones  int // if not 0, this many cities in turn instead of the usual eight at random
}

func (t trips) name() string {
	return fmt.Sprintf("trips-%d-from%d-gap%d-round%d-zones%d.%s", t.count, t.first, t.gap, t.round, t.zones, t.format)
}

var (
	cities    = strings.Fields("auckland bogota cape_town edinburgh kyoto lima montevideo san_sebastian")
	noteWords = strings.Fields("bridge cash child crêpe harbour hotel queue return roadwork snow stadium tip")
)

// column is one field of a trip. None needs escaping in either format.
type column struct {
	name   string
	quoted bool // in JSON
	format string
}

var columns = []column{
	{"id", true, "%016x%016x"}, {"ts", true, "%s"}, {"city", true, "%s"}, {"rider", true, "rider-%06d"}, {"driver", true,
		"driver-%04d"},
	{"fare", false, "%d.%02d"}, {"distance_km", false, "%d.%03d"}, {"passengers", false, "%d"}, {"paid", false, "%t"},
	{"note", true, "%s %s %s"},
}

// layout returns the file's header and the format of a line.
func (t trips) layout() (header, line string) {
	var names, cells, members []string
	for _, c := range columns {
		value := c.format
		if c.quoted {
			value = `"` + value + `"`
		}
		names, cells, members = append(names, c.name), append(cells, c.format), append(members, `"`+c.name+`":`+value)
	}
	if t.format == "csv" {
		return strings.Join(names, ",") + "\n", strings.Join(cells, ",") + "\n"
	}
	return "", "{" + strings.Join(members, ",") + "}\n"
}

func (t trips) values(number int) []any {
	var seed rand.PCG
	random := rand.New(&seed)
	seed.Seed(uint64(number), 1<<32)
	high, low, city := random.Uint64(), random.Uint64(), cities[random.IntN(len(cities))]
	if t.zones > 0 {
		city = fmt.Sprintf("zone_%05d", number%t.zones)
	}
	seed.Seed(uint64(number), uint64(t.round))
	at := time.Date(2026+t.round, time.January, 1, 0, 0, number/10, number%10*1e8, time.UTC)
	word := func() string { return noteWords[random.IntN(len(noteWords))] }
	return []any{
		high, low, at.Format("2006-01-02T15:04:05.000Z"), city, random.IntN(500_000), random.IntN(5000),
		2 + random.IntN(98), random.IntN(100), random.IntN(40), random.IntN(1000), 1 + random.IntN(6), random.Float64() < 0.9,
		word(), word(), word(),
	}
}

func (t trips) write(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(file, 1<<20)
	header, line := t.layout()
	fmt.Fprint(out, header)
	for i := range t.count {
		fmt.Fprintf(out, line, t.values(t.first+i*(t.gap+1))...)
	}
	return errors.Join(out.Flush(), file.Close())
}
