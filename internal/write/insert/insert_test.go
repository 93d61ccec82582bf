package insert

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/format/basefile"
	"github.com/hudictl/hudictl/internal/format/bloom"
	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/rows"
	"github.com/hudictl/hudictl/internal/format/schema"
	"github.com/hudictl/hudictl/internal/protocol/datafile"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/timeline"
)

const instant = "20260102030405678"

var errFull = errors.New("the store is full")

// target keeps files in memory, and fails the one that is created as number failAt, counting from 1.
type target struct {
	mu                         sync.Mutex
	files                      map[string][]byte
	marks, created, open, fail int
}

type targetFile struct {
	*target
	data          bytes.Buffer
	path          string
	broken, ended bool
}

func (*target) Instant() timeline.Time { return instant }
func (*target) Slot() int              { return 3 }

func (t *target) Mark(_ context.Context, files ...datafile.Planned) error {
	t.files = map[string][]byte{}
	t.marks++
	for _, f := range files {
		t.files[f.Path()] = nil
	}
	return nil
}

func (t *target) Create(_ context.Context, path string) (datafile.File, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, marked := t.files[path]; !marked {
		return nil, fmt.Errorf("%s has no marker", path)
	}
	t.created++
	t.open++
	return &targetFile{target: t, path: path, broken: t.created == t.fail}, nil
}

func (f *targetFile) Write(p []byte) (int, error) {
	if f.broken {
		return 0, errFull
	}
	return f.data.Write(p)
}

func (f *targetFile) Commit() error {
	f.Abort()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.files[f.path] = f.data.Bytes()
	return nil
}

func (f *targetFile) Abort() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.ended {
		f.open--
	}
	f.ended = true
}

var columns = must.Get(schema.Parse("id:string,part:string,n:long"))

func idOf(n int) string { return fmt.Sprintf("%016x", uint64(n)*0x9E3779B97F4A7C15) }

func partOf(n, partitions int) string { return fmt.Sprint("p", n*n%1009%partitions) }

// load adds count rows from several goroutines, in shuffled batches of which some are empty.
func load(b *Buffer, count, partitions int) error {
	rng := rand.New(rand.NewPCG(1, 0))
	var batches []rows.Batch
	for n := 0; n < count; {
		builder := array.NewRecordBuilder(memory.DefaultAllocator, columns.Arrow())
		for end := min(count, n+rng.IntN(4)*200); n < end; n++ {
			builder.Field(0).(*array.StringBuilder).Append(idOf(n))
			builder.Field(1).(*array.StringBuilder).Append(partOf(n, partitions))
			builder.Field(2).(*array.Int64Builder).Append(int64(n))
		}
		batches = append(batches, rows.Batch{Record: builder.NewRecordBatch(), Seq: int64(len(batches))})
	}
	var adders errgroup.Group
	adders.SetLimit(4)
	for _, i := range rng.Perm(len(batches)) {
		adders.Go(func() error { return b.Add(context.Background(), batches[i]) })
	}
	return adders.Wait()
}

func tableOf(key string, metaFields bool) *config.Table {
	properties := must.Get(config.New(config.Spec{Name: "t", KeyFields: strings.Fields(key),
		PartitionFields: []string{"part"}})).Properties()
	properties["hoodie.populate.meta.fields"] = fmt.Sprint(metaFields)
	return must.Get(config.FromProperties(properties))
}

// readFile returns the rows as text, and the footer's properties.
func readFile(data []byte) (cells [][]string, footer map[string]string) {
	parquet := must.Get(file.NewParquetReader(bytes.NewReader(data)))
	table := must.Get(must.Get(pqarrow.NewFileReader(parquet, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)).
		ReadTable(context.Background()))
	cells, footer = make([][]string, table.NumRows()), map[string]string{}
	for c := range int(table.NumCols()) {
		values := must.Get(array.Concatenate(table.Column(c).Data().Chunks(), memory.DefaultAllocator))
		for row := range cells {
			cells[row] = append(cells[row], values.ValueStr(row))
		}
	}
	for _, kv := range parquet.MetaData().KeyValueMetadata() {
		footer[kv.Key] = kv.GetValue()
	}
	return cells, footer
}

func checkIndex(t *testing.T, cells [][]string, footer map[string]string) {
	t.Helper()
	filter := must.Get(bloom.Parse(footer[bloom.TypeKey], footer[bloom.FooterKey]))
	var keys []string
	for _, row := range cells {
		keys = append(keys, row[2])
		if !filter.MayContain(row[2]) {
			t.Fatalf("the filter misses %s", row[2])
		}
	}
	if footer[basefile.MinKeyProperty] != slices.Min(keys) || footer[basefile.MaxKeyProperty] != slices.Max(keys) {
		t.Errorf("the key range is %s to %s", footer[basefile.MinKeyProperty], footer[basefile.MaxKeyProperty])
	}
}

func TestEveryRowOnceInOrderInFullFiles(t *testing.T) {
	const count, maxSize = 30_000, 256 << 10
	for name, c := range map[string]struct {
		key        string
		metaFields bool
		partitions int
		memory     int64
	}{
		"in memory": {"id", true, 2, 0}, "spilled": {"id", true, 2, 64 << 10}, "many partitions": {"id", true,
			300, 256 << 10},
		"two key columns": {"n id", true, 1, 1 << 20}, "keyless": {"", true, 2, 0}, "no meta fields": {"id", false, 2, 0},
	} {
		t.Run(name, func(t *testing.T) {
			temp, out := t.TempDir(), &target{}
			b := must.Get(New(tableOf(c.key, c.metaFields), columns,
				Options{NewID: uuid.NewString, Memory: c.memory, MaxFileSize: maxSize, TempDir: temp}))
			defer b.Close()
			must.Do(t, load(b, count, c.partitions))
			stats := must.Get(b.WriteFiles(context.Background(), out))
			if b.Rows() != count || out.marks != 1 || len(stats) != len(out.files) {
				t.Fatalf("%d rows, %d calls of Mark, %d stats of %d files", b.Rows(), out.marks, len(stats), len(out.files))
			}
			want, number := map[string][]int{}, 0
			for n := range count {
				partition := "part=" + partOf(n, c.partitions)
				want[partition] = append(want[partition], n)
			}
			for i, stat := range stats {
				data := out.files[stat.Path]
				cells, footer := readFile(data)
				last := i+1 == len(stats) || stats[i+1].Partition != stat.Partition
				if len(data) > maxSize*11/10 || !last && len(data) < maxSize*3/4 || stat.FileSize != int64(len(data)) ||
					stat.Inserts != int64(len(cells)) || path.Base(stat.Path) != stat.FileID+"_3-0-0_"+instant+".parquet" {
					t.Errorf("a file of %d bytes and %d rows has the stat %+v", len(data), len(cells), stat)
				}
				for j, got := range cells {
					n, seqno := want[stat.Partition][j], fmt.Sprint(instant, "_3_", number+j)
					key := map[string]string{"id": idOf(n), "n id": fmt.Sprintf("n:%d,id:%s", n, idOf(n)), "": seqno}[c.key]
					row := []string{instant, seqno, key, stat.Partition, path.Base(stat.Path), idOf(n), partOf(n, c.partitions),
						fmt.Sprint(n)}
					if !c.metaFields {
						copy(row, slices.Repeat([]string{array.NullValueStr}, 4))
					}
					if !slices.Equal(got, row) {
						t.Fatalf("got %v, want %v", got, row)
					}
				}
				want[stat.Partition], number = want[stat.Partition][len(cells):], number+len(cells)
				if c.metaFields {
					checkIndex(t, cells, footer)
				}
			}
			if number != count {
				t.Errorf("the files hold %d rows", number)
			}
			if left := must.Get(os.ReadDir(temp)); len(left) > 0 && os.PathSeparator == '/' {
				t.Errorf("a kill would leave %v", left)
			}
		})
	}
}

func TestAFailedFileFailsTheWriteAndNoneStaysOpen(t *testing.T) {
	b := must.Get(New(tableOf("id", true), columns, Options{NewID: uuid.NewString, Memory: 8 << 20}))
	out := &target{fail: 20}
	defer b.Close()
	must.Do(t, load(b, 2000, 200))
	if _, err := b.WriteFiles(context.Background(), out); !errors.Is(err, errFull) || out.open != 0 {
		t.Errorf("got %v, with %d files open", err, out.open)
	}
}

func TestNoTempSpaceIsNamed(t *testing.T) {
	b := must.Get(New(tableOf("id", true), columns, Options{Memory: 64 << 10, TempDir: t.TempDir() + "/absent"}))
	defer b.Close()
	if err := load(b, 10_000, 2); err == nil || fault.CodeOf(err) != "temp_space" {
		t.Errorf("got %v", err)
	}
}
