package interop

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/hudi/bucket"
)

func TestBucketHashIsThatOfEachRelease(t *testing.T) {
	const program = `
import json
identifier = spark._jvm.org.apache.hudi.index.bucket.BucketIdentifier
for i, key in enumerate(json.loads(args["keys"])):
    result.append(f"{i} {identifier.getBucketId(key, args['fields'], 9973)}")
`
	random, pieces := rand.New(rand.NewPCG(1, 2)), []string{"x", "Doe", " ", ",", ",", ":", "a:", "é", "__null__"}
	value := func() (text string) {
		for range 1 + random.IntN(4) {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	keys := map[string][]string{}
	for range 300 {
		keys["a"] = append(keys["a"], value(), "a:"+value())
		keys["a,b"] = append(keys["a,b"], "a:"+value()+",b:"+value())
	}
	// Hudi 1.x loops for ever if the last part of a key is not hashed and has a colon in its value.
	endless := regexp.MustCompile(`(^|,)([^b,:][^,:]*)?:[^,]*:[^:]*$`)
	for fields := range keys {
		keys[fields] = slices.DeleteFunc(keys[fields], endless.MatchString)
	}
	keys["b"] = keys["a,b"]
	for _, release := range Releases {
		t.Run("hudi-"+string(release), func(t *testing.T) {
			spark := sparkWith(t, release)
			for fields, keys := range keys {
				encoded, _ := json.Marshal(keys)
				got := spark.python(program, options{"keys": string(encoded), "fields": fields})
				for i, key := range keys {
					want, old := bucket.Index{Count: 9973, Fields: strings.Split(fields, ",")}.Both(key)
					if release == Hudi015 {
						want = old
					}
					if !slices.Contains(got, fmt.Sprint(i, want)) {
						t.Errorf("by %s, %q is not in bucket %d", fields, key, want)
					}
				}
			}
		})
	}
}

// changing returns rows for keys given as "a|b", and expects them.
func (l *ledger) changing(ts int, keys ...string) (rows string) {
	for _, key := range keys {
		a, b, _ := strings.Cut(key, "|")
		l.rows[key] = fmt.Sprintf(`{"a": %q, "b": %q, "ts": %d}`, a, b, ts)
		rows += l.rows[key] + "\n"
	}
	return rows
}

func TestKeysWithCommasAreNotDoubledInBuckets(t *testing.T) {
	first := []string{"Doe, Jane|x", "Roe, Rick|y", "Acme, Inc.|w", "plain|k"}
	second := []string{"Poe, Ann|z", "x|1,2,3", "Lee, Bo|10:30", "Ma, Li|p, q"}
	all := slices.Concat(first, second)
	index := options{"hoodie.index.type": "BUCKET", "hoodie.bucket.index.num.buckets": "5"}
	for _, version := range versions {
		eachSpark(t, version, func(t *testing.T, spark engine, _ Release) {
			for _, opener := range []string{"spark", "hudictl"} {
				t.Run(opener, func(t *testing.T) {
					if version != map[string]int{"spark": 6, "hudictl": 9}[opener] {
						fullOnly(t)
					}
					l := &ledger{t: t, dir: filepath.Join(t.TempDir(), "names"), version: version, rows: map[string]string{}}
					l.run("init", "--table-version", strconv.Itoa(version), "--key", "a,b", "--order-by", "ts", "--buckets", "5",
						"--schema", "a:string,b:string,ts:long")
					if ours := tempFile(t, "rows.jsonl", l.changing(1, first...)); opener == "hudictl" && version == 6 {
						l.exits(12, "", "write", ours) // nothing tells yet which release will come
					} else if opener == "hudictl" {
						l.run("write", ours)
					}
					spark.write(l.dir, l.changing(2, first...), l.asItIs(index))
					l.run("write", tempFile(t, "rows.jsonl", l.changing(3, all...)))
					sameRows(t, "after our upsert", collected(t, l.dir), l.expected())
					spark.write(l.dir, l.changing(4, all...), l.asItIs(index))
					sameRows(t, "after Spark's", spark.read(l.dir, nil), l.expected())
					l.run("doctor", "--deep")
				})
			}
		})
	}
}

// One setting of Spark's decides whether a timestamp is a count or a clock, in keys and in paths.
func TestSparkGoesOnAfterItsSpellingsAreMended(t *testing.T) {
	const clocks = "hoodie.datasource.write.keygenerator.consistent.logical.timestamp.enabled"
	eachSpark(t, 6, func(t *testing.T, spark engine, _ Release) {
		fullOnly(t)
		l := &ledger{t: t, dir: filepath.Join(t.TempDir(), "visits"), version: 6, rows: map[string]string{}}
		l.run("init", "--table-version", "6", "--key", "id,at", "--partition-by", "at", "--order-by", "ts", "--schema",
			"id:string,at:timestamp,ts:long")
		visits := func(ts int, ids string) (rows string) {
			for id := range strings.FieldsSeq(ids) {
				l.rows[id] = fmt.Sprintf(`{"at": "2024-01-02T03:04:05+00:00", "id": %q, "ts": %d}`, id, ts)
				rows += l.rows[id] + "\n"
			}
			return rows
		}
		write := func(rows, asClocks string) {
			spark.must(Request{
				Op: OpWrite, Path: l.dir, Input: tempFile(t, "rows.jsonl", rows), Schema: "id string, at timestamp, ts long",
				Options: l.asItIs(options{clocks: asClocks}),
			})
		}
		write(visits(1, "a b"), "false")
		write(visits(2, "a c"), "true")
		l.exits(12, "", "write", tempFile(t, "rows.jsonl", visits(1, "b")))
		l.exits(4, "", "doctor", "--deep")
		l.run("repair", "--duplicates")
		sameRows(t, "after the repair", spark.read(l.dir, nil), l.expected())
		l.run("write", tempFile(t, "rows.jsonl", visits(3, "b d")))
		write(visits(4, "a b c d"), "true")
		sameRows(t, "after both have written", spark.read(l.dir, nil), l.expected())
		l.run("doctor", "--deep")
	})
}

func (l *ledger) expected() []string { return slices.Collect(maps.Values(l.rows)) }
