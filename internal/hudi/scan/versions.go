package scan

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/hudi/history"
	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/timeline"
)

// A table with Hudi's schema on read gives each field an id, which it keeps when it is renamed.
const (
	idSchemaKey    = "latest_schema"
	idSchemaDir    = ".hoodie/.schema"
	idSchemaSuffix = ".schemacommit"
)

// versions is the schemas that such a table has had.
type versions struct {
	current *idType
	// all is ordered by the instant from which each holds. That of the first is 0.
	all []idVersion
}

type idVersion struct {
	From   int64     `json:"version_id"`
	Fields []idField `json:"fields"`
}

type idField struct {
	ID   int    `json:"id"`
	Name string `json:"name"`
	Type idType `json:"type"`
}

// idType is empty for a type that holds no others.
type idType struct {
	Fields  []idField `json:"fields"`
	Element *idType   `json:"element"`
	Value   *idType   `json:"value"`
}

func (t *idType) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return nil
	}
	type plain idType
	return json.Unmarshal(data, (*plain)(t))
}

func (t *idType) find(match func(idField) bool) *idField {
	if i := slices.IndexFunc(t.Fields, match); i >= 0 {
		return &t.Fields[i]
	}
	return nil
}

func (t *idType) named(name string) *idField {
	return t.find(func(f idField) bool { return strings.EqualFold(f.Name, name) })
}

func (t *idType) withID(id int) *idField { return t.find(func(f idField) bool { return f.ID == id }) }

// loadVersions returns nil for a table that does not track its columns by id.
func loadVersions(ctx context.Context, st *store.Store, h *history.History, s history.FoundSchema) (*versions, error) {
	if s.Commit == nil || s.Commit.Extra[idSchemaKey] == "" {
		return nil, nil
	}
	v := &versions{current: new(idType)}
	if err := json.Unmarshal([]byte(s.Commit.Extra[idSchemaKey]), v.current); err != nil {
		return nil, fault.Damaged("the schema in commit "+string(s.At), err)
	}
	key, err := versionsKey(ctx, st, h)
	if err != nil {
		return nil, err
	}
	data, err := st.Get(ctx, key)
	if err != nil {
		return nil, fmt.Errorf("read the history of the table's schema: %w", err)
	}
	var file struct {
		Schemas []idVersion `json:"schemas"`
	}
	if err := json.Unmarshal(data, &file); err != nil || len(file.Schemas) == 0 {
		return nil, fault.Damaged(key, cmp.Or(err, errors.New("it holds no schema")))
	}
	v.all = slices.SortedFunc(slices.Values(file.Schemas), func(a, b idVersion) int { return cmp.Compare(a.From, b.From) })
	return v, nil
}

// versionsKey returns the newest file of a completed write. Each such file holds all versions up to its own.
func versionsKey(ctx context.Context, st *store.Store, h *history.History) (string, error) {
	objects, _, err := st.ListDir(ctx, idSchemaDir)
	if err != nil {
		return "", err
	}
	slices.SortFunc(objects, func(a, b store.Object) int { return strings.Compare(b.Key, a.Key) })
	writes := h.Active.Writes()
	for _, object := range objects {
		times, ok := strings.CutSuffix(path.Base(object.Key), idSchemaSuffix)
		at, _, _ := strings.Cut(times, "_")
		write, active := writes.Find(timeline.Time(at))
		if ok && (active && !write.Pending() || len(writes) > 0 && timeline.Time(at) < writes[0].Time) {
			return object.Key, nil
		}
	}
	return "", fault.Failed.New("missing_file",
		"the table tracks its columns by id, and the history of its schema in %s is missing", idSchemaDir)
}

// at returns the schema in which a write wrote, or nil if there are no versions.
func (v *versions) at(instant timeline.Time) *idType {
	if v == nil {
		return nil
	}
	number, _ := strconv.ParseInt(string(instant), 10, 64)
	i := len(v.all) - 1
	for i > 0 && v.all[i].From > number {
		i--
	}
	return &idType{Fields: v.all[i].Fields}
}

// renamed gives the fields inside values the names that they have now, and to dropped ones a name that no field has.
func renamed(data arrow.ArrayData, then, now *idType) arrow.ArrayData {
	children, dataType := slices.Clone(data.Children()), data.DataType()
	switch stored := dataType.(type) {
	case *arrow.MapType:
		if then.Value == nil || now.Value == nil {
			return data
		}
		pairs := slices.Clone(children[0].Children())
		pairs[1] = renamed(pairs[1], then.Value, now.Value)
		mapType := arrow.MapOf(stored.KeyType(), pairs[1].DataType())
		dataType, children[0] = mapType, retyped(children[0], mapType.Elem(), pairs)
	case *arrow.ListType:
		if then.Element == nil || now.Element == nil {
			return data
		}
		children[0] = renamed(children[0], then.Element, now.Element)
		dataType = arrow.ListOf(children[0].DataType())
	case *arrow.StructType:
		fields := stored.Fields()
		for i := range fields {
			old := then.named(fields[i].Name)
			if old == nil || now.withID(old.ID) == nil {
				fields[i].Name = "\x00" + strconv.Itoa(i)
				continue
			}
			current := now.withID(old.ID)
			children[i] = renamed(children[i], &old.Type, &current.Type)
			fields[i].Name, fields[i].Type = current.Name, children[i].DataType()
		}
		dataType = arrow.StructOf(fields...)
	}
	return retyped(data, dataType, children)
}

func retyped(data arrow.ArrayData, dataType arrow.DataType, children []arrow.ArrayData) arrow.ArrayData {
	return array.NewData(dataType, data.Len(), data.Buffers(), children, data.NullN(), data.Offset())
}
