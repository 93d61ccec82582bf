package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/hudictl/hudictl/internal/testkit/interop"
)

const sparkLoad = `
options = {
    "hoodie.table.name": "trips",
    "hoodie.datasource.write.table.type": args["type"],
    "hoodie.datasource.write.recordkey.field": "id",
    "hoodie.datasource.write.partitionpath.field": "city",
    "hoodie.datasource.write.precombine.field": "ts",
    "hoodie.parquet.compression.codec": "snappy",
}
columns = """id string, ts timestamp, city string, rider string, driver string,
    fare double, distance_km double, passengers long, paid boolean, note string"""
for operation in sorted({"bulk_insert", "upsert"} & set(args)):
    writer = spark.read.csv(args[operation], schema=columns, header=True).write.format("hudi")
    writer = writer.options(**options, **safe_options)
    writer.option("hoodie.datasource.write.operation", operation).mode("append").save(args["table"])
`

// sparkTable returns a merge-on-read table of Spark's, with a tenth of its rows updated in logs.
func (b *bench) sparkTable() string {
	args := map[string]string{"type": "MERGE_ON_READ", "bulk_insert": b.all("csv"), "upsert": b.updates(10)}
	return b.ensure(filepath.Join(b.dir, "spark-mor"), func(path string) error {
		spark, err := interop.Start(b.ctx, interop.Hudi12, true)
		if err != nil {
			return err
		}
		args["table"] = path
		_, err = spark.Call(interop.Request{Op: interop.OpPython, Text: sparkLoad, Options: args})
		return errors.Join(err, spark.Close())
	})
}

// loadBesideSpark times Spark's write alone, in one session that has written a small table before.
func loadBesideSpark(b *bench) (string, error) {
	input, few := b.all("csv"), b.input(trips{format: "csv", count: 1000})
	if b.err != nil || b.prepare {
		return "", b.err
	}
	spark, err := interop.Start(b.ctx, interop.Hudi12, true)
	if err != nil {
		return "", err
	}
	defer spark.Close()
	insert := func(table, input string) error {
		args := map[string]string{"type": "COPY_ON_WRITE", "bulk_insert": input, "table": table}
		_, err := spark.Call(interop.Request{Op: interop.OpPython, Text: sparkLoad, Options: args})
		return err
	}
	if err := insert(filepath.Join(b.scratch, "warm-up"), few); err != nil {
		return "", err
	}
	theirs := side{label: "Spark + Hudi", result: ".hudi", slow: true,
		call: func(table string) error { return insert(table, input) }}
	return b.compare(contest{sides: []side{b.loading("hudictl", input, "insert"), theirs}, maxRatio: 0.08, maxMiB: 512})
}

// fileSizes compares base files, which both sides compress with Snappy. Spark's updates are all in logs.
func fileSizes(b *bench) (string, error) {
	tables := []string{b.table("cow"), b.sparkTable()}
	if b.err != nil || b.prepare {
		return "", b.err
	}
	var sizes [2]float64
	for i, table := range tables {
		err := fs.WalkDir(os.DirFS(table), ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(name, ".parquet") || strings.HasPrefix(name, ".hoodie/") {
				return err
			}
			info, err := entry.Info()
			if err == nil {
				sizes[i] += float64(info.Size()) / 1e6
			}
			return err
		})
		if err != nil {
			return "", err
		}
	}
	ratio := sizes[0] / sizes[1]
	return fmt.Sprintf("  hudictl %.1f MB, Spark %.1f MB\n  size ratio %.3f%s\n",
		sizes[0], sizes[1], ratio, verdict(ratio, 1)), nil
}
