package interop

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/clitest"
)

// fixture is a table for hudictl to write. Every one has the columns id, ts and note.
type fixture struct {
	name   string
	schema string
	flags  string
	rows   []string // JSON objects
}

func (f fixture) keyed() bool { return strings.Contains(f.flags, "--key") }

// create writes the rows in two commits, and returns the table.
func (f fixture) create(t *testing.T, version int, flags ...string) string {
	t.Helper()
	table := filepath.Join(t.TempDir(), strings.ReplaceAll(f.name, "-", "_"))
	args := append([]string{"init", table, "--schema", f.schema, "--table-version", strconv.Itoa(version)}, flags...)
	clitest.Run(t, append(args, strings.Fields(f.flags)...)...)
	last := len(f.rows) - 1
	for _, rows := range [][]string{f.rows[:last], f.rows[last:]} {
		clitest.Run(t, "write", table, tempFile(t, "rows.jsonl", strings.Join(rows, "\n")), "--op", "insert")
	}
	return table
}

const flatTypes = "id:string,part:string,ts:long,note:string,flag:boolean,small:int,big:long," +
	"single:float,real:double,price:decimal(10,2),huge:decimal(38,10),day:date,moment:timestamp,raw:bytes"

// Spelled as collect prints them.
var flatRows = []string{
	`{"id":"a","part":"x","ts":1,"note":"first","flag":true,"small":1,"big":2,"single":1.5,"real":2.25,` +
		`"price":12.50,"huge":1.0000000000,"day":"2026-01-02","moment":"2026-01-02T03:04:05.123456Z","raw":"YWJj"}`,
	`{"id":"low","part":"x","ts":1,"note":"","flag":false,"small":-2147483648,"big":-9223372036854775808,` +
		`"single":-0.125,"real":-0.1,"price":-99999999.99,"huge":-9999999999999999999999999999.9999999999,` +
		`"day":"1901-12-13","moment":"1969-12-31T23:59:59.999999Z","raw":""}`,
	`{"id":"high","part":"x","ts":1,"note":"東京 ` +
		`\"é\"\n😀","flag":true,"small":2147483647,"big":9223372036854775807,"single":"Infinity","real":"NaN",` +
		`"price":0.01,"huge":9999999999999999999999999999.9999999999,"day":"9999-12-31",` +
		`"moment":"2262-04-12T00:00:00.000001Z","raw":"AP+A"}`,
	`{"id":"nulls","part":"x","ts":1,"note":null,"flag":null,"small":null,"big":null,"single":null,"real":null,` +
		`"price":null,"huge":null,"day":null,"moment":null,"raw":null}`,
	`{"id":"other","part":"y","ts":1,"note":"00501","flag":false,"small":0,"big":9007199254740993,` +
		`"single":0.0,"real":1.0,"price":0.00,"huge":-0.0000000001,` +
		`"day":"1970-01-01","moment":"1970-01-01T00:00:00.001002Z","raw":"AA=="}`,
}

const nestedTypes = ",tags:list<string>,grid:list<list<int>>,labels:map<long>," +
	"address:struct<street:string,since:date,geo:struct<lat:double,cost:decimal(6,3)>>," +
	"items:list<struct<sku:string,at:timestamp>>"

// No list holds a null, which Spark's own upsert cannot carry over.
var nestedValues = []string{
	`"tags":["t"],"grid":[[1]],"labels":{"k":1},` +
		`"address":{"street":"s","since":"2020-02-29","geo":{"lat":1.5,"cost":1.250}},"items":[]`,
	`"tags":[],"grid":[[],[1,2],[3]],"labels":{},"address":{"street":null,"since":null,"geo":null},` +
		`"items":[{"sku":null,"at":null}]`,
	`"tags":["","é"],"grid":[],"labels":{"a":null,"b":-5},` +
		`"address":{"street":"","since":"1969-12-31","geo":{"lat":null,"cost":-999.999}},` +
		`"items":[{"sku":"p","at":"2026-01-02T03:04:05.000006Z"},{"sku":"q","at":null}]`,
	`"tags":null,"grid":null,"labels":null,"address":null,"items":null`,
	`"tags":["u","v"],"grid":[[]],"labels":{"":0},"address":null,"items":[]`,
}

var (
	flatTable = fixture{"flat-types", flatTypes, "--key id --partition-by part --order-by ts", flatRows}
	allTypes  = fixture{"all-types", flatTypes + nestedTypes, flatTable.flags, joinMembers(flatRows, nestedValues)}

	nullElements = fixture{"null-elements", "id:long,ts:long,note:string,tags:list<string>,grid:list<list<int>>",
		"", []string{
			`{"id":1,"ts":1,"note":"n","tags":[null,"a",null],"grid":[null,[null],[1,null]]}`,
			`{"id":2,"ts":1,"note":"n","tags":[null],"grid":[[]]}`,
		}}

	layouts = []fixture{
		layout("keyless", "", 3),
		layout("keyless-partitioned", "--partition-by n", 8),
		layout("unpartitioned", "--key id --order-by ts", 3),
		layout("odd-partitions", "--key id --partition-by city --order-by ts", 9),
		layout("complex-key", "--key id,n --partition-by city,day --order-by ts", 9),
		layout("one-key-two-partitions", "--key id --partition-by n,day --order-by ts", 9),
		layout("many-pages", "--key id --order-by ts", 30_000),
	}
)

func joinMembers(objects, members []string) []string {
	joined := make([]string, len(objects))
	for i, object := range objects {
		joined[i] = strings.TrimSuffix(object, "}") + "," + members[i] + "}"
	}
	return joined
}

func layout(name, flags string, rows int) fixture {
	f := fixture{name: name, schema: "id:long,n:int,city:string,day:date,ts:long,note:string", flags: flags}
	cities := []string{`"a/b"`, `"50%"`, `"x=y"`, `"São Paulo+1"`, `"a:b#c?"`, `".."`, `null`}
	for i := range rows {
		f.rows = append(f.rows, fmt.Sprintf(`{"id":%d,"n":%d,"city":%s,"day":"2026-01-0%d","ts":1,"note":"first"}`,
			i, i%2-1, cities[i%len(cities)], 1+i%2))
		if i > 0 {
			f.rows[i] = strings.Replace(f.rows[i], "first", fmt.Sprint("note ", i*7919), 1)
		}
	}
	return f
}
