package interop

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/clitest"
)

// The table is inferred, so its schema also has the notes of that.
func TestSparkTakesTurnsOnATableKeyedByMembers(t *testing.T) {
	rows := func(specs ...string) (lines []string) {
		for _, s := range specs {
			lines = append(lines, fmt.Sprintf(`{"m": {"ts": %c}, "r": {"city": "lima", "id": %c}, "v": "%s"}`,
				s[1], s[0], s[2:]))
		}
		return lines
	}
	text := func(specs ...string) string { return strings.Join(rows(specs...), "\n") }
	// Hudi 0.15 shows a nested partition field as one more column, and merges logs without a nested ordering field.
	for version, flags := range map[int][]string{6: nil, 8: {"--type=mor", "--partition-by=r.city"}} {
		eachSpark(t, version, func(t *testing.T, spark engine, _ Release) {
			table := filepath.Join(t.TempDir(), "t")
			clitest.Run(t, append([]string{
				"write", table, tempFile(t, "a.jsonl", text("15a", "25a", "35a", "45a")), "--create",
				"--table-version", fmt.Sprint(version), "--key", "r.id", "--order-by", "m.ts",
			}, flags...)...)
			clitest.Run(t, "write", table, tempFile(t, "b.jsonl", text("16b", "24b")))
			clitest.Run(t, "write", table, tempFile(t, "c.jsonl", text("40x")), "--op", "delete")
			sameRows(t, "Spark after our writes", spark.read(table, nil), rows("16b", "25a", "35a"))

			spark.write(table, text("15c", "27c", "55c"), nil)
			clitest.Run(t, "write", table, tempFile(t, "d.jsonl", text("26d", "56d")))
			want := rows("16b", "27c", "35a", "56d")
			sameRows(t, "Spark after both", spark.read(table, nil), want)
			sameRows(t, "hudictl after both", collected(t, table), want)

			code := tempFile(t, "e.jsonl", `{"m":{"ts":9},"r":{"city":"lima","id":"01"},"v":"e"}`)
			if got := clitest.Capture(clitest.Command(t, "write", table, code)); got.Code != 3 {
				t.Errorf("after Spark's write, a code in an inferred key gives %+v", got)
			}
		})
	}
}
