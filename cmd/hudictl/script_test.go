package main

import (
	"path/filepath"
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/clitest"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func TestScript(t *testing.T) {
	clitest.RunStories(t, filepath.Join(testenv.Root(t), "testdata", "script"))
}
