package interop

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/clitest"
)

// sparkStory is a table that Spark SQL makes. In its statements, @ stands for the table's name.
type sparkStory struct {
	name, columns, properties string
	statements                []string
}

const (
	mergedByTime = "type = 'mor', primaryKey = 'id', preCombineField = 'ts'"
	allowDrops   = "hoodie.datasource.write.schema.allow.auto.evolution.column.drop"
)

var sparkStories = []sparkStory{
	{"nested_fields_renamed", "id int, ts long, home struct<street: string, zip: int>, " +
		"stops array<struct<place: string, " +
		"wait: int>>", mergedByTime, []string{
		"set hoodie.schema.on.read.enable = true",
		"set " + allowDrops + " = true",
		"insert into @ values (1, 1, struct('elm', 10), array(struct('dock', 3))), (2, 1, struct('oak', 20), null), (3, 1, " +
			"null, array())",
		"update @ set ts = 2, home = struct('ash', 30) where id = 2",
		"alter table @ rename column home.street to road",
		"alter table @ drop column home.zip",
		"alter table @ add columns (home.zip string)",
		"alter table @ rename column stops to halts",
		"update @ set ts = 3 where id = 3",
	}},
	{"nulls_filled", "id int, a string, b string, ts long",
		mergedByTime + ", payloadClass = 'org.apache.hudi.common.model.PartialUpdateAvroPayload'", []string{
			"insert into @ values (1, 'a1', 'b1', 5), (2, 'a1', null, 5), (3, 'a1', 'b1', 5)",
			"insert into @ values (1, null, 'b2', 6), (2, 'late', 'late', 4)",
			"insert into @ values (1, null, null, 7), (3, null, null, 1)",
		}},
	{"ordered_by_an_inner_field", "id int, v string, event struct<at: long>", "type = 'mor', primaryKey = 'id', " +
		"preCombineField = 'event.at'", []string{
		"insert into @ values (1, 'old', struct(5)), (2, 'old', struct(5))",
		"insert into @ values (1, 'new', struct(6)), (2, 'late', struct(4))",
	}},
	{"deletes_by_timestamp", "id int, v string, ts timestamp, _hoodie_is_deleted boolean", mergedByTime, []string{
		"insert into @ values (1, 'old', timestamp '2026-01-02', false), (2, 'old', timestamp '2026-01-02', false)",
		"insert into @ values (1, 'gone', timestamp '2026-01-03', true), (2, 'late', timestamp '2026-01-01', true)",
	}},
	{"deletes_by_decimal", "id int, v string, ts decimal(10,2), _hoodie_is_deleted boolean", mergedByTime, []string{
		"insert into @ values (1, 'old', 5.25, false), (2, 'old', 5.25, false)",
		"insert into @ values (1, 'gone', 5.26, true), (2, 'late', 5.24, true)",
	}},
	{"no_meta_fields", "id int, v string, ts long", mergedByTime + ", hoodie.populate.meta.fields = 'false'", []string{
		"insert into @ values (1, 'old', 5), (2, 'old', 5), (3, 'old', 5)",
		"insert into @ values (1, 'new', 6), (2, 'late', 4), (3, 'new', 5)",
	}},
	{"logs_compacted", "id int, v string, ts long", mergedByTime + ", hoodie.log.compaction.enable = 'true', " +
		"hoodie.log.compaction.inline = 'true', hoodie.log.compaction.blocks.threshold = '2'", []string{
		"insert into @ values (1, 'old', 5), (2, 'old', 5), (3, 'old', 5)",
		"insert into @ values (1, 'first', 6), (2, 'first', 6)",
		"insert into @ values (1, 'second', 6), (3, 'late', 4)",
		"insert into @ values (2, 'third', 6)",
	}},
}

func TestCollectMergesAsSparkDoes(t *testing.T) {
	for _, story := range sparkStories {
		t.Run(story.name, func(t *testing.T) {
			if story.name != "nulls_filled" {
				fullOnly(t)
			}
			spark, table := sparkWith(t, Hudi12), filepath.Join(t.TempDir(), story.name)
			spark.sql("create table %s (%s) using hudi location '%s' tblproperties (%s, hoodie.metadata.enable = 'false')",
				story.name, story.columns, table, story.properties)
			spark.sql("set hoodie.spark.sql.insert.into.operation = upsert")
			defer spark.sql("reset hoodie.spark.sql.insert.into.operation")
			defer spark.sql("reset hoodie.schema.on.read.enable")
			defer spark.sql("reset " + allowDrops)
			for _, statement := range story.statements {
				spark.sql("%s", strings.ReplaceAll(statement, "@", story.name))
			}
			if logs, _ := filepath.Glob(filepath.Join(table, ".*.log.*")); len(logs) == 0 {
				t.Error("Spark wrote no log")
			}
			plans, _ := filepath.Glob(filepath.Join(table, ".hoodie", "timeline", "*.logcompaction.requested"))
			if strings.Contains(story.properties, "log.compaction") && len(plans) == 0 {
				t.Error("Spark compacted no log")
			}
			sameRows(t, "collect", collected(t, table), spark.sql("select * from %s", story.name))
		})
	}
}

func TestCollectOrdersBySeveralColumnsAsSparkDoes(t *testing.T) {
	fullOnly(t)
	spark, table := sparkWith(t, Hudi12), filepath.Join(t.TempDir(), "t")
	clitest.Run(t, "init", table, "--type", "mor", "--key", "id", "--order-by", "ts,seq",
		"--schema", "id:int,v:string,ts:long,seq:string,_hoodie_is_deleted:boolean")
	settings := options{"hoodie.metadata.enable": "false", "hoodie.datasource.write.table.type": "MERGE_ON_READ"}
	spark.write(table, `{"id":1,"v":"old","ts":5,"seq":"m"}
{"id":2,"v":"old","ts":5,"seq":"m"}
{"id":3,"v":"old","ts":5,"seq":"m"}
{"id":4,"v":"old","ts":5,"seq":"m"}`, settings)
	spark.write(table, `{"id":1,"v":"new","ts":5,"seq":"n"}
{"id":2,"v":"late","ts":5,"seq":"a"}
{"id":3,"ts":5,"seq":"z","_hoodie_is_deleted":true}
{"id":4,"ts":4,"seq":"z","_hoodie_is_deleted":true}`, settings)
	rows := collected(t, table)
	sameRows(t, "collect", rows, spark.read(table, nil))
	if len(rows) != 3 {
		t.Errorf("got %v", rows)
	}
}
