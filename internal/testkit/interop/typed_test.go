package interop

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/clitest"
)

// loadsAs checks a file through write and through stream.
func loadsAs(t *testing.T, file, want string) {
	t.Helper()
	for _, command := range []string{"write", "stream"} {
		table := filepath.Join(t.TempDir(), "t")
		clitest.Run(t, command, table, file, "--create")
		// A stream's writers share the rows out, so they come back in any order.
		got := clitest.Run(t, "collect", table)
		sameRows(t, command+" of "+filepath.Base(file), slices.Collect(strings.Lines(got)),
			slices.Collect(strings.Lines(want)))
	}
}

const writeWithPyarrow = `
import datetime as d, decimal, sys, uuid, pyarrow as pa, pyarrow.feather, pyarrow.parquet
at = d.datetime(2026, 1, 31, 8, 0, 1, tzinfo=d.timezone.utc)
table = pa.table({name: pa.array([value, None], kind) for name, (value, kind) in dict(
    small=(-8, pa.int8()), huge=(2**64 - 1, pa.uint64()), text=("é\n", pa.large_string()),
    view=("x" * 20, pa.string_view()), kind=("red", pa.dictionary(pa.int8(), pa.string())), raw=(b"abc", pa.binary(3)),
    price=(decimal.Decimal("-1.50"), pa.decimal128(9, 2)), day=(d.date(1, 1, 1), pa.date64()),
    at=(at, pa.timestamp("ns", "Asia/Tokyo")), clock=(d.time(1, 2, 3, 4), pa.time64("us")),
    id=(uuid.UUID(int=1).bytes, pa.uuid()), doc=('{"a":1}', pa.json_()), nothing=(None, pa.null()),
    deep=([{"m": [("k", 1.5)]}, None], pa.large_list(pa.struct([("m", pa.map_(pa.string(), pa.float64()))]))),
).items()})
pa.parquet.write_table(table, sys.argv[1] + "/rows.parquet")
pa.feather.write_feather(table, sys.argv[1] + "/rows.feather")
options = pa.ipc.IpcWriteOptions(compression="zstd")
with pa.ipc.new_stream(sys.argv[1] + "/rows.arrows", table.schema, options=options) as stream:
    stream.write_table(table, max_chunksize=1)
`

func TestFilesOfPyarrowLoad(t *testing.T) {
	if err := Installed(""); err != nil {
		t.Skipf("skipped: %v", err)
	}
	dir := t.TempDir()
	if out, err := Python(t.Context(), writeWithPyarrow, dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	const want = `{"small":-8,"huge":18446744073709551615,"text":"é\n","view":"xxxxxxxxxxxxxxxxxxxx","kind":"red",` +
		`"raw":"YWJj","price":-1.50,"day":"0001-01-01","at":"2026-01-31T08:00:01Z","clock":"01:02:03.000004",` +
		`"id":"00000000-0000-0000-0000-000000000001",` +
		`"doc":"{\"a\":1}","nothing":null,"deep":[{"m":{"k":1.5}},null]}` + "\n" +
		`{"small":null,"huge":null,"text":null,"view":null,"kind":null,"raw":null,"price":null,"day":null,` +
		`"at":null,"clock":null,"id":null,"doc":null,"nothing":null,"deep":null}` + "\n"
	for _, name := range []string{"rows.parquet", "rows.feather", "rows.arrows"} {
		loadsAs(t, filepath.Join(dir, name), want)
	}
}

// writeWithJava uses the Avro library that Spark has.
const writeWithJava = `
avro = spark._jvm.org.apache.avro
schema = avro.Schema.Parser().parse("""{"type": "record", "name": "r", "fields": [
    {"name": "kind", "type": {"type": "enum", "name": "e", "symbols": ["RED"]}},
    {"name": "price", "type": {"type": "fixed", "name": "f", "size": 3,
        "logicalType": "decimal", "precision": 6, "scale": 2}},
    {"name": "at", "type": ["null", {"type": "long", "logicalType": "timestamp-micros"}]},
    {"name": "from", "type": {"type": "record", "name": "place", "fields": [{"name": "x", "type": "float"}]}},
    {"name": "via", "type": {"type": "array", "items": ["null", "place"]}}]}""")
text = r'''{"kind": "RED", "price": "\u0000ab", "at": {"long": 1}, "from": {"x": 1.5},
    "via": [null, {"place": {"x": 2}}]}'''
row = avro.generic.GenericDatumReader(schema).read(None, avro.io.DecoderFactory.get().jsonDecoder(schema, text))
for codec in "null", "deflate", "snappy", "zstandard":
    writer = avro.file.DataFileWriter(avro.generic.GenericDatumWriter(schema))
    writer.setCodec(avro.file.CodecFactory.fromString(codec))
    writer.create(schema, spark._jvm.java.io.File(args["dir"], codec)).append(row)
    writer.close()
    result.append(codec)
`

func TestAvroFilesOfJavaLoad(t *testing.T) {
	dir := t.TempDir()
	for _, name := range sparkWith(t, Hudi12).python(writeWithJava, options{"dir": dir}) {
		loadsAs(t, filepath.Join(dir, name),
			`{"kind":"RED","price":249.30,"at":"1970-01-01T00:00:00.000001Z","from":{"x":1.5},"via":[null,{"x":2.0}]}`+"\n")
	}
}
