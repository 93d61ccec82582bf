package interop

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// changes is a ledger whose rows can be deletes.
type changes struct{ *fares }

func eachChanges(t *testing.T, sample string, test func(changes)) {
	t.Helper()
	eachFares(t, sample, func(f *fares) {
		kind := "cow"
		if strings.Contains(f.t.Name(), "/mor/") {
			kind = "mor"
		}
		f.dir = filepath.Join(f.t.TempDir(), "changes")
		f.run("init", "--type", kind, "--table-version", strconv.Itoa(f.version), "--key", "id", "--order-by", "ts",
			"--schema", "id:string,ts:long,_hoodie_is_deleted:boolean")
		test(changes{f})
	})
}

// lines spells rows given as "a5 b7-": a key, an ordering value, and a minus if the row is a delete.
func (changes) lines(words string) (lines map[string]string, text string) {
	lines = map[string]string{}
	for word := range strings.FieldsSeq(words) {
		lines[word] = fmt.Sprintf(`{"_hoodie_is_deleted": %t, "id": %q, "ts": %c}`,
			strings.HasSuffix(word, "-"), word[:1], word[1])
		text += lines[word] + "\n"
	}
	return lines, text
}

func (c changes) weWrite(words string) (result ledgerWrite) {
	c.t.Helper()
	_, text := c.lines(words)
	c.runJSON(&result, "write", tempFile(c.t, "rows.jsonl", text))
	return result
}

func (c changes) sparkWrites(words string, more ...options) {
	c.t.Helper()
	_, text := c.lines(words)
	c.spark.write(c.dir, text, c.only(more))
}

func (c changes) expect(words, when string) {
	c.t.Helper()
	c.rows, _ = c.lines(words)
	c.check(when)
}

func TestDeletesAreRememberedThroughSparksUpkeep(t *testing.T) {
	archiving := options{"hoodie.keep.min.commits": "2", "hoodie.keep.max.commits": "3"}
	eachChanges(t, "mor9", func(c changes) {
		c.weWrite("a5 b5 c5 d5")
		c.weWrite("a8- e8-")
		if c.hasLogs() {
			c.sparkWrites("b8-")
		} else {
			c.weWrite("b8-")
		}
		c.weWrite("a7 b7 e7 f7")
		c.expect("c5 d5 f7", "after late rows")

		services := []options{cleaning, archiving}
		if c.hasLogs() {
			services = append(services, compacting)
		}
		for _, row := range []string{"d6", "d7", "d8"} {
			c.sparkWrites(row, services...)
		}
		saved := c.weWrite("g5").Instants[0]
		c.run("savepoint create", saved)
		c.weWrite("c8-")
		c.sparkCalls("rollback_to_savepoint", saved)
		c.run("write", "--op", "delete", tempFile(c.t, "keys.csv", "id\nc\n"))
		c.weWrite("a7 c6 e8")
		c.expect("c6 d8 e8 f7 g5", "after Spark's upkeep and restore")
	})
}

func TestSparkReadsOverwritesThatAddUp(t *testing.T) {
	eachFares(t, "cow6", func(f *fares) {
		f.weUpsert("a9 b9 n9")
		f.input("a b", "", true)
		f.weUpsert("a5 c5 c4", "--op", "overwrite", "--no-commit")
		f.weUpsert("a4 c6 d5", "--op", "overwrite", "--no-commit")
		f.run("commit", "--flush")
		f.check("after the commit")
		f.sparkUpserts("a6 c7 e5", withoutPacking, cleaning)
		f.check("after Spark's upsert")
	})
}
