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

// Pages returns the paths of the README, the changelog and the manual.
func Pages(t testing.TB) (pages []string) {
	t.Helper()
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/dev/*.md"} {
		pages = append(pages, Glob(t, filepath.Join(Root(t), pattern))...)
	}
	return pages
}

// Docs returns the fenced blocks of each page, by its path in the project.
func Docs(t testing.TB) map[string][]Block {
	t.Helper()
	blocks := map[string][]Block{}
	for _, page := range Pages(t) {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		name, _ := filepath.Rel(Root(t), page)
		for _, parts := range fenced.FindAllStringSubmatch(string(text), -1) {
			blocks[name] = append(blocks[name], Block{Language: parts[2], Text: parts[3], NotRun: parts[1] != ""})
		}
	}
	if len(blocks) == 0 {
		t.Fatal("found no documentation")
	}
	return blocks
}
