package interop

import (
	"encoding/csv"
	"math/big"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/clitest"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
)

var realFiles = map[string]string{
	"airports.csv":        "--key iata --partition-by state",
	"zipcodes.csv":        "--key zip_code --partition-by state",
	"seattle-weather.csv": "--key date --partition-by weather",
	"unemployment.tsv":    "",
}

func TestRealFilesComeBackIntact(t *testing.T) {
	for name, flags := range realFiles {
		t.Run(name, func(t *testing.T) {
			file, table := testenv.Shared(t, "inputs", "real", name), filepath.Join(t.TempDir(), "t")
			clitest.Run(t, append([]string{"write", table, file, "--create", "--op", "insert"}, strings.Fields(flags)...)...)
			given, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			comma := map[string]rune{".csv": ',', ".tsv": '\t'}[filepath.Ext(name)]
			sameRows(t, "collect", cells(t, clitest.Run(t, "collect", table, "--format", "csv"), ','),
				cells(t, string(given), comma))
			t.Run("hudi-rs", func(t *testing.T) { sameRows(t, "hudi-rs", hudiRS(t, table), collected(t, table)) })
			t.Run("Spark",
				func(t *testing.T) { sameRows(t, "Spark", sparkWith(t, Hudi12).read(table, nil), collected(t, table)) })
		})
	}
}

// A number may be spelled anew, as .097 is 0.097. Leading zeros are not a spelling: 00501 must stay.
var number = regexp.MustCompile(`^-?(0|[1-9]\d*|(0|[1-9]\d*)?\.\d+)$`)

func cells(t *testing.T, text string, comma rune) []string {
	t.Helper()
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma = comma
	records, err := reader.ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	var rows []string
	for _, record := range records {
		for i, cell := range record {
			if exact, ok := new(big.Rat).SetString(cell); ok && number.MatchString(cell) {
				record[i] = exact.RatString()
			}
		}
		rows = append(rows, strings.Join(record, "|"))
	}
	return rows
}

// The names in these files are not Avro's, so the tables have mapped ones and keep the originals in their schemas.
func TestSparkReadsRealFilesWithMappedNames(t *testing.T) {
	for _, name := range []string{"birdstrikes.csv", "penguins.json"} {
		file, table := testenv.Shared(t, "inputs", "real", name), filepath.Join(t.TempDir(), "real")
		spark := sparkWith(t, Hudi12)
		clitest.Run(t, "write", table, file, "--create")
		sameRows(t, "Spark on "+name, spark.read(table, nil), collected(t, table))
	}
}
