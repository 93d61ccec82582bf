package main

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func generate(t *testing.T, spec trips) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), spec.name())
	if err := spec.write(path); err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestUpdatesAreLaterVersionsOfLoadedTrips(t *testing.T) {
	loaded, err := csv.NewReader(strings.NewReader(generate(t, trips{format: "csv", count: 100}))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	row := 1
	for line := range strings.Lines(generate(t, trips{format: "jsonl", count: 10, gap: 9, round: 1})) {
		var update map[string]any
		if err := json.Unmarshal([]byte(line), &update); err != nil {
			t.Fatal(err)
		}
		if old := loaded[row]; update["id"] != old[0] || fmt.Sprint(update["ts"]) <= old[1] || update["city"] != old[2] {
			t.Errorf("%s does not update %v", line, old)
		}
		row += 10
	}
	if row != len(loaded) {
		t.Errorf("the updates end at row %d of %d", row, len(loaded))
	}
}
