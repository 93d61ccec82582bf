package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/testenv"
)

var (
	valueInCommand = regexp.MustCompile("`hudictl [^`]*(%[a-z]|\"$)")
	verbs          = regexp.MustCompile(`(--[a-z-]+[ =]\S*?)?%[^a-zA-Z%]*[a-zA-Z%]`)
	indexedInFlag  = regexp.MustCompile(`--[a-z-]+[ =]%\[\d+\][^d]`)
	endsInFlag     = regexp.MustCompile(`--[a-z-]+[ =]['"\\]*["` + "`]$")
)

// unquoted reports whether a node puts a value in a command or after a flag without package phrase.
func unquoted(node ast.Node) bool {
	text := func(e ast.Expr) string {
		for sum, ok := e.(*ast.BinaryExpr); ok; sum, ok = e.(*ast.BinaryExpr) {
			e = sum.Y
		}
		if literal, ok := e.(*ast.BasicLit); ok {
			return literal.Value
		}
		return ""
	}
	bare := func(e ast.Expr) bool { return text(e) == "" && !strings.HasPrefix(types.ExprString(e), "phrase.") }
	switch n := node.(type) {
	case *ast.BasicLit:
		return strings.Contains(valueInCommand.FindString(n.Value), "%") || indexedInFlag.MatchString(n.Value)
	case *ast.BinaryExpr:
		return n.Op == token.ADD && (endsInFlag.MatchString(text(n.X)) || valueInCommand.MatchString(text(n.X))) && bare(n.Y)
	case *ast.CallExpr:
		for i, arg := range n.Args {
			var format strings.Builder
			ast.Inspect(arg, func(part ast.Node) bool {
				if literal, ok := part.(*ast.BasicLit); ok {
					format.WriteString(literal.Value)
				}
				_, sum := part.(*ast.BinaryExpr)
				return sum
			})
			found := slices.DeleteFunc(verbs.FindAllStringSubmatch(format.String(), -1),
				func(m []string) bool { return m[0] == "%%" })
			for j, verb := range found {
				if verb[1] != "" && !strings.HasSuffix(verb[0], "%d") && i+1+j < len(n.Args) && bare(n.Args[i+1+j]) {
					return true
				}
			}
		}
	}
	return false
}

func TestMessagesQuoteTheirCommands(t *testing.T) {
	for source, want := range map[string]bool{
		"f(\"run `hudictl commit %s`\", x)": true, "\"run `hudictl commit \" + x": true, `f("%s: give --id %q", a, b)`: true,
		`"give --id " + x`: true, `f("%s: give --id %s", a, phrase.Word(b))`: false, `f("give --limit %d", n)`: false,
		`f("%s: give --id %[1]s", a)`: true,
	} {
		parsed, err := parser.ParseExpr(source)
		if err != nil || slices.ContainsFunc(slices.Collect(ast.Preorder(parsed)), unquoted) != want {
			t.Errorf("%s: unquoted is not %v (%v)", source, want, err)
		}
	}
	root, files := testenv.Root(t), token.NewFileSet()
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") ||
			within(path.Dir(name), testkit) {
			return err
		}
		file, err := parser.ParseFile(files, filepath.Join(root, name), nil, 0)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if unquoted(node) {
				t.Errorf("%s: spell a command with phrase.Command, and a flag's value with phrase.Word", files.Position(node.Pos()))
			}
		}
		return nil
	})
	if err != nil || files.Base() == 1 {
		t.Fatalf("read the source: %v", err)
	}
}
