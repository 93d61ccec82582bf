package spill

import (
	"bytes"
	"io"
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"
)

func TestListsAndBlobsGiveBackTheirBytesWithinTheBudget(t *testing.T) {
	dir, noise := t.TempDir(), make([]byte, 4*maxBlock)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	rapid.Check(t, func(t *rapid.T) {
		budget := rapid.Int64Range(0, 4*maxBlock).Draw(t, "budget")
		s := New(budget, dir)
		defer s.Close()
		lists, want := []*List{s.NewList(), s.NewList(), s.NewList()}, make([][][]byte, 3)
		record := func(t *rapid.T) []byte {
			return noise[rapid.IntRange(0, maxBlock).Draw(t, "at"):][:rapid.IntRange(1, 2*maxBlock).Draw(t, "size")]
		}
		t.Repeat(map[string]func(*rapid.T){
			"append": func(t *rapid.T) {
				i, data := rapid.IntRange(0, 2).Draw(t, "list"), record(t)
				want[i] = append(want[i], data)
				if lists[i].Append(data) != nil {
					t.Fatal("append failed")
				}
			},
			"read": func(t *rapid.T) {
				i := rapid.IntRange(0, 2).Draw(t, "list")
				rest, read := want[i], lists[i].Read
				if rapid.IntRange(0, 4).Draw(t, "drain") == 4 {
					want[i], read = nil, lists[i].Drain
				}
				err := read(func(records []byte) error {
					for ; len(records) > 0; rest = rest[1:] {
						var whole bool
						if records, whole = bytes.CutPrefix(records, rest[0]); !whole {
							t.Fatal("a record is cut, changed or out of order")
						}
					}
					return nil
				})
				if err != nil || len(rest) > 0 {
					t.Fatalf("%d records are missing: %v", len(rest), err)
				}
			},
			"put": func(t *rapid.T) {
				data := record(t)
				blob, err := s.Put(data)
				if err != nil {
					t.Fatal(err)
				}
				if got, err := io.ReadAll(io.NewSectionReader(blob, 0, 1<<30)); err != nil || !bytes.Equal(got, data) {
					t.Fatalf("a blob came back changed: %v", err)
				}
			},
			"": func(t *rapid.T) {
				if s.held > budget || s.held < 0 {
					t.Fatalf("holds %d bytes", s.held)
				}
			},
		})
	})
}
