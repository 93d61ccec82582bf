package clitest

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// source reads the file that follows the first n arguments, or else stdout.
func source(ts *testscript.TestScript, args []string, n int) string {
	if len(args) > n {
		return ts.ReadFile(args[n])
	}
	return ts.ReadFile("stdout")
}

// lookUp follows a path such as pipelines.0.position in the last JSON document of text.
// A negative index counts from the end and "length" counts items. Strings lose their quotes.
func lookUp(ts *testscript.TestScript, text, path string) string {
	var value any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	for more := true; more; more = decoder.More() {
		value = nil
		ts.Check(decoder.Decode(&value))
	}
	for _, name := range strings.FieldsFunc(path, func(r rune) bool { return r == '.' }) {
		var found bool
		if value, found = member(value, name); !found {
			ts.Fatalf("the JSON has no %s", path)
		}
	}
	if text, ok := value.(string); ok {
		return text
	}
	data, err := json.Marshal(value)
	ts.Check(err)
	return string(data)
}

func member(value any, name string) (any, bool) {
	switch value := value.(type) {
	case map[string]any:
		item, found := value[name]
		return item, found
	case []any:
		if name == "length" {
			return len(value), true
		}
		i, err := strconv.Atoi(name)
		if i < 0 {
			i += len(value)
		}
		if err == nil && i >= 0 && i < len(value) {
			return value[i], true
		}
	}
	return nil, false
}

func assertJSON(ts *testscript.TestScript, args []string) {
	if got := lookUp(ts, source(ts, args, 2), args[0]); got != args[1] {
		ts.Fatalf("%s is %s, want %s", args[0], got, args[1])
	}
}

func setJSON(ts *testscript.TestScript, args []string) {
	ts.Setenv(args[0], lookUp(ts, source(ts, args, 2), args[1]))
}

func setMatch(ts *testscript.TestScript, args []string) {
	pattern, err := regexp.Compile("(?m)" + args[1])
	ts.Check(err)
	match := pattern.FindStringSubmatch(source(ts, args, 2))
	if match == nil {
		ts.Fatalf("nothing matches %s", args[1])
	}
	ts.Setenv(args[0], match[min(1, len(match)-1)])
}

func jsonLines(ts *testscript.TestScript, args []string) {
	for line := range strings.Lines(ts.ReadFile(args[0])) {
		var object map[string]any
		if err := json.Unmarshal([]byte(line), &object); err != nil {
			ts.Fatalf("not a JSON object: %s", line)
		}
		for _, key := range args[1:] {
			if _, found := object[key]; !found {
				ts.Fatalf("no %s in %s", key, line)
			}
		}
	}
}

func countLines(ts *testscript.TestScript, args []string) {
	if got := strings.Count(source(ts, args, 1), "\n"); got != number(ts, args[0]) {
		ts.Fatalf("%d lines, want %s", got, args[0])
	}
}

func cmpSorted(ts *testscript.TestScript, args []string) {
	sorted := func(file string) string { return strings.Join(slices.Sorted(strings.Lines(ts.ReadFile(file))), "") }
	if a, b := sorted(args[0]), sorted(args[1]); a != b {
		ts.Fatalf("the lines differ\n-- %s, sorted --\n%s-- %s, sorted --\n%s", args[0], a, args[1], b)
	}
}
