package testenv

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

// Block is a fenced block of the documentation.
type Block struct {
	Language string
	Text     string
	NotRun   bool // the line before it is <!-- not run: REASON -->
}

var fenced = regexp.MustCompile("(?ms)^( *<!-- not run: [^\n]+ -->\n)? *```(\\w*)\n(.*?)^ *```$")

// Docs returns the fenced blocks of the README and of each page in docs, by file name.
func Docs(t testing.TB) map[string][]Block {
	t.Helper()
	pages, _ := filepath.Glob(filepath.Join(Root(t), "docs", "*.md"))
	front, _ := filepath.Glob(filepath.Join(Root(t), "*.md"))
	blocks := map[string][]Block{}
	for _, page := range append(pages, front...) {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		name := filepath.Base(page)
		for _, parts := range fenced.FindAllStringSubmatch(string(text), -1) {
			blocks[name] = append(blocks[name], Block{Language: parts[2], Text: parts[3], NotRun: parts[1] != ""})
		}
	}
	if len(blocks) == 0 {
		t.Fatal("found no documentation")
	}
	return blocks
}
