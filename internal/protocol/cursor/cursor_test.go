package cursor

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/protocol/token"
)

func open(t *testing.T, path string) *File {
	t.Helper()
	file, err := OpenFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func holding(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "cursor")
	if err := os.WriteFile(path, []byte(content), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFormat1IsStable(t *testing.T) {
	golden, err := os.ReadFile("testdata/format1.json")
	if err != nil {
		t.Fatal(err)
	}
	read, path := open(t, holding(t, string(golden))).Cursor(), holding(t, "")
	if want := (&Output{"/out/trips.csv", "csv", []string{"id"}, 12, 34}); !reflect.DeepEqual(read.Output, want) {
		t.Fatalf("read %+v", read.Output)
	}
	if err := open(t, path).Save(t.Context(), read); err != nil {
		t.Fatal(err)
	}
	if written, _ := os.ReadFile(path); string(written) != string(golden) {
		t.Fatalf("wrote %s", written)
	}
}

func TestOpenFile(t *testing.T) {
	text := token.Token{}.String()
	if got := open(t, holding(t, text+"\n")).Cursor().Token; got != text {
		t.Errorf("a bare token was read as %q", got)
	}
	for content, want := range map[string]error{
		"notes": fault.Usage, `{"format":1,"tok`: fault.Usage, `{"format":1}`: fault.Usage, `{"format":2}`: fault.Refused,
		`{"format":1,"token":"` + text + `","output":{"length":-1}}`: fault.Usage,
	} {
		if _, err := OpenFile(holding(t, content)); !errors.Is(err, want) {
			t.Errorf("%s: %v", content, err)
		}
	}
}

func TestOnlyOneOfTwoReadersSaves(t *testing.T) {
	path, at := holding(t, ""), Cursor{Token: token.Token{}.String()}
	first, second := open(t, path), open(t, path)
	if err := errors.Join(first.Save(t.Context(), at), first.Save(t.Context(), at)); err != nil {
		t.Fatal(err)
	}
	if err := second.Save(t.Context(), at); !errors.Is(err, fault.Busy) {
		t.Fatal(err)
	}
}
