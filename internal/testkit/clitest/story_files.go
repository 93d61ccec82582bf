package clitest

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// glob returns the files below the current directory that match. As in a fault rule, * matches slashes too.
func glob(ts *testscript.TestScript, pattern string) []string {
	want := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$")
	var paths []string
	ts.Check(fs.WalkDir(os.DirFS(ts.MkAbs(".")), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && want.MatchString(path) {
			paths = append(paths, path)
		}
		if os.IsNotExist(err) { // a running process has removed it
			return nil
		}
		return err
	}))
	return paths
}

func countFiles(ts *testscript.TestScript, args []string) {
	if paths := glob(ts, args[1]); len(paths) != number(ts, args[0]) {
		ts.Fatalf("%d files match %s, want %s:\n%s", len(paths), args[1], args[0], strings.Join(paths, "\n"))
	}
}

func listFiles(ts *testscript.TestScript, args []string) {
	out := ts.Stdout()
	for _, path := range glob(ts, args[0]) {
		printTo(ts, out, path+"\n")
	}
}

func setFile(ts *testscript.TestScript, args []string) {
	countFiles(ts, []string{"1", args[1]})
	ts.Setenv(args[0], glob(ts, args[1])[0])
}

// tree prints each file with a hash of its content. It leaves out the lease, which even a command that only looks
// takes.
func tree(ts *testscript.TestScript, args []string) {
	out := ts.Stdout()
	for _, path := range glob(ts, filepath.ToSlash(filepath.Clean(args[0]))+"/*") {
		if !strings.Contains(path, "/.hoodie/.locks/") {
			printTo(ts, out, fmt.Sprintf("%s %.8x\n", path, sha256.Sum256([]byte(ts.ReadFile(path)))))
		}
	}
}

func touch(ts *testscript.TestScript, args []string) {
	path := ts.MkAbs(args[0])
	ts.Check(os.MkdirAll(filepath.Dir(path), 0o777))
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o666)
	ts.Check(err)
	ts.Check(file.Close())
}
