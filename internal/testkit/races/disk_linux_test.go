package races_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/hudictl/hudictl/internal/testkit/clitest"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/internal/testkit/storetest"
)

const diskVariable = "HUDICTL_TEST_DISK"

// smallDisk runs the calling test again in a mount namespace of its own, where it returns the root of a small tmpfs.
// In the first run it returns the empty string, once the second has ended.
func smallDisk(t *testing.T) string {
	if dir := os.Getenv(diskVariable); dir != "" {
		if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "nr_blocks=1024"); err != nil {
			os.Exit(cannotMount)
		}
		return dir
	}
	again := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	again.Env = append(os.Environ(), diskVariable+"="+t.TempDir())
	again.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	result := clitest.Capture(again)
	if result.Code < 0 || result.Code == cannotMount {
		t.Skip("skipped: needs a user namespace in which a tmpfs can be mounted")
	}
	t.Log(result.Stdout, result.Stderr)
	if result.Code != 0 {
		t.Fail()
	}
	return ""
}

const cannotMount = 77

// whileFull runs a command when the disk has only that many pages free, and checks that the table can still be read.
func (s subject) whileFull(pages int, name string, args ...string) clitest.Result {
	s.t.Helper()
	var disk syscall.Statfs_t
	must.Do(s.t, syscall.Statfs(s.URL, &disk))
	ballast := filepath.Join(filepath.Dir(s.URL), "ballast")
	must.Do(s.t, os.WriteFile(ballast, make([]byte, (int(disk.Bavail)-pages)*int(disk.Bsize)), 0o666))
	result := s.run(name, append(args, "--json")...)
	s.collect()
	must.Do(s.t, os.Remove(ballast))
	return result
}

// The disk fills at each step of a write, and of a commit, in turn.
func TestFullDiskIsNamedAndLosesNothing(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t)
	if disk == "" {
		return
	}
	s := newSubject(t, storetest.Table{URL: filepath.Join(disk, "trips")}).created()
	var held []string
	tally := map[string]int{}
	for pages := 0; tally["write/0"] == 0 && !t.Failed(); pages += sampleOr(4, 1) {
		plain, staged := fmt.Sprint("plain", pages), fmt.Sprint("staged", pages)
		write := s.whileFull(pages, "write", s.batch(plain)...)
		s.retry(plain, write, diskFull)

		s.must("write", s.batch(staged, "--no-commit")...)
		commit := s.whileFull(pages, "commit", "--flush")
		if commit.Code != 0 && commit.Code != 14 {
			diskFull.check(t, "commit", commit)
		}
		s.must("commit", "--flush")

		held = append(held, plain, staged)
		s.expectOnly(held...)
		tally[fmt.Sprint("write/", write.Code)]++
		tally[fmt.Sprint("commit/", commit.Code)]++
	}
	t.Logf("exit codes: %v", tally)
	if tally["write/1"] == 0 || tally["commit/1"] == 0 {
		t.Error("the disk never filled")
	}
}
