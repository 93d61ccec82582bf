package logfile

import (
	"encoding/json"
	"fmt"
	"path"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/hudictl/hudictl/internal/format/filename"
	"github.com/hudictl/hudictl/internal/format/julian"
)

// MarkSchema adds Spark's keys for the legacy calendar to a block's schema. A block's header takes only Hudi's keys.
func MarkSchema(avroSchema string, calendar julian.Calendar) string {
	if calendar != julian.Legacy {
		return avroSchema
	}
	marked := []byte(strings.TrimSuffix(avroSchema, "}"))
	for _, pair := range calendar.Keys() {
		marked = fmt.Appendf(marked, ",%q:%q", pair[0], pair[1])
	}
	return string(marked) + "}"
}

// marks returns the calendar of a block of Avro rows or of deletes. Only our own marks count: another engine
// may have copied them with the schema.
func (b *Block) marks() julian.Marks {
	if name, _ := filename.Parse(path.Base(b.file.Name)); !filename.IsOurToken(name.Token, b.Instant) {
		return b.file.Calendar.Unmarked(b.file.Name)
	}
	var properties map[string]any
	if strings.Contains(b.Schema, julian.DatesKey) {
		_ = json.Unmarshal([]byte(b.Schema), &properties) // our own JSON
	}
	return julian.MarksOf(b.file.Name, func(key string) (string, bool) {
		value, ok := properties[key].(string)
		return value, ok
	})
}

// EachOrderedDelete is EachDelete with the ordering values in the proleptic calendar, as those of rows are.
func (b *Block) EachOrderedDelete(ordering []arrow.Field, visit func(Delete) error) error {
	marks := b.marks()
	return b.EachDelete(func(entry Delete) (err error) {
		for i := range min(len(entry.Order), len(ordering)) {
			if entry.Order[i], err = readOrder(marks, ordering[i], entry.Order[i]); err != nil {
				return err
			}
		}
		return visit(entry)
	})
}

func readOrder(marks julian.Marks, column arrow.Field, value any) (any, error) {
	switch number := value.(type) {
	case int32:
		if marks.Dates && number < julian.FirstSharedDay && column.Type.ID() == arrow.DATE32 {
			days := []int32{number}
			err := marks.In(column.Name).Days(days)
			return days[0], err
		}
	case int64:
		stamp, ok := column.Type.(*arrow.TimestampType)
		if ok && marks.Cover(stamp) && number < julian.FirstSharedTime(stamp.Unit) {
			times := []int64{number}
			err := marks.In(column.Name).Times(times, stamp.Unit)
			return times[0], err
		}
	}
	return value, nil
}
