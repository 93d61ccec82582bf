//go:build unix

package local

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/hudictl/hudictl/internal/store/backend"
	"github.com/hudictl/hudictl/internal/testkit/must"
)

const racers, rounds = 8, 25

var roles = map[string]func(ctx context.Context, d *Dir) error{
	"create": createAll, "count": count, "write": writeForEver, "overflow": overflow, "trespass": readOnly,
	"count without turns": func(ctx context.Context, d *Dir) error { d.patience = 0; return count(ctx, d) },
}

func TestMain(m *testing.M) {
	role := roles[os.Getenv("LOCAL_TEST_ROLE")]
	if role == nil {
		os.Exit(m.Run())
	}
	d, _ := Open(os.Args[1])
	d.namedOnly = os.Args[2] == "true"
	if err := role(context.Background(), d); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// atGate tells the parent that this process is ready, and waits for its word.
func atGate() {
	fmt.Println("ready")
	_, _ = io.Copy(io.Discard, os.Stdin)
}

type child struct {
	*exec.Cmd
	gate   io.Closer
	output io.Reader
}

func start(t *testing.T, d *Dir, role string) child {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], d.root, strconv.FormatBool(d.namedOnly))
	cmd.Env, cmd.Stderr = append(os.Environ(), "LOCAL_TEST_ROLE="+role), os.Stderr
	gate, _ := cmd.StdinPipe()
	pipe, _ := cmd.StdoutPipe()
	must.Do(t, cmd.Start())
	output := bufio.NewReader(pipe)
	_, err := output.ReadString('\n')
	must.Do(t, err)
	return child{cmd, gate, output}
}

// race releases n processes together, and returns the words that they print.
func race(t *testing.T, d *Dir, role string, n int) (words []string) {
	t.Helper()
	var children []child
	for range n {
		children = append(children, start(t, d, role))
	}
	for _, c := range children {
		must.Do(t, c.gate.Close())
	}
	for _, c := range children {
		output, err := io.ReadAll(c.output)
		must.Do(t, errors.Join(err, c.Wait()))
		words = append(words, strings.Fields(string(output))...)
	}
	return words
}

func createAll(ctx context.Context, d *Dir) error {
	atGate()
	for round := range 4 * rounds {
		_, err := d.PutIf(ctx, fmt.Sprint(round, "/k"), backend.Absent, nil)
		if err == nil {
			fmt.Println(round)
		} else if !errors.Is(err, backend.ErrConflict) {
			return err
		}
	}
	return nil
}

func TestOneProcessWinsEachCreate(t *testing.T) {
	bothWays(t, func(t *testing.T, d *Dir) {
		if wins := race(t, d, "create", racers); len(wins) != 4*rounds {
			t.Errorf("%d wins of %d keys", len(wins), 4*rounds)
		}
	})
}

func count(ctx context.Context, d *Dir) error {
	atGate()
	for done := 0; done < rounds; {
		old, err := os.ReadFile(d.root + "/counter")
		if err == nil {
			_, err = d.PutIf(ctx, "counter", backend.ContentVersion(old), append(old, 'x'))
		}
		if err == nil {
			done++
		} else if !errors.Is(err, backend.ErrConflict) {
			return err
		}
	}
	return nil
}

func TestSwapsOfManyProcessesLoseNoUpdate(t *testing.T) {
	bothWays(t, func(t *testing.T, d *Dir) {
		for _, role := range []string{"count", "count without turns"} {
			must.Do(t, d.Put(t.Context(), "counter", nil))
			race(t, d, role, racers)
			if got, _ := os.ReadFile(d.root + "/counter"); len(got) != racers*rounds {
				t.Errorf("%s: counted %d of %d", role, len(got), racers*rounds)
			}
			expectOnDisk(t, d, "counter")
		}
	})
}

func writeForEver(ctx context.Context, d *Dir) error {
	w, err := d.Upload(ctx, "p/data")
	if err == nil {
		_, err = w.Write(make([]byte, 1<<16))
	}
	atGate()
	return errors.Join(err, w.Close())
}

func TestSweepSparesALiveWriterAndClearsAfterAKilledOne(t *testing.T) {
	bothWays(t, func(t *testing.T, d *Dir) {
		killed, spared := start(t, d, "write"), start(t, d, "write")
		must.Do(t, killed.Process.Kill())
		_ = killed.Wait()
		expectListed(t, d)
		if runtime.GOOS == "linux" && !d.namedOnly {
			expectOnDisk(t, d)
		}
		must.Do(t, errors.Join(d.Sweep(), spared.gate.Close(), spared.Wait()))
		expectOnDisk(t, d, "p/data")
	})
}

func overflow(ctx context.Context, d *Dir) error {
	atGate()
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 16, Max: 1 << 16}); err != nil {
		return err
	}
	big := make([]byte, 200_000)
	_, swapErr := d.PutIf(ctx, "k", version("good"), big)
	w, _ := d.Upload(ctx, "k")
	_, _ = w.Write(big) // a careless caller
	for _, err := range []error{swapErr, d.Put(ctx, "k", big), w.Close()} {
		fmt.Println(d.Cause(err) == backend.Full)
	}
	return nil
}

func TestFullDiskKeepsTheOldContent(t *testing.T) {
	bothWays(t, func(t *testing.T, d *Dir) {
		must.Do(t, d.Put(t.Context(), "k", []byte("good")))
		full := race(t, d, "overflow", 1)
		if got, _ := os.ReadFile(d.root + "/k"); string(got) != "good" || fmt.Sprint(full) != "[true true true]" {
			t.Errorf("%d bytes stored; reported as full: %v", len(got), full)
		}
		expectOnDisk(t, d, "k")
	})
}

func readOnly(ctx context.Context, d *Dir) error {
	atGate()
	if os.Getuid() == 0 { // whom permissions do not bind
		if err := syscall.Setuid(65534); err != nil {
			return err
		}
	}
	_, readErr := d.Bucket.ReadAll(ctx, "k")
	_, listErr := d.List(ctx, backend.Query{Shallow: true})
	_, deepErr := d.List(ctx, backend.Query{})
	_, ticketErr := d.TakeTicket("lease")
	for _, err := range []error{deepErr, ticketErr, d.Put(ctx, "k", nil), d.Delete(ctx, []string{"k"})} {
		fmt.Println(d.Cause(err) == backend.Denied)
	}
	return errors.Join(readErr, listErr)
}

func TestReadOnlyDirectoryIsReadAndUnreadableOneIsAnError(t *testing.T) {
	root, err := os.MkdirTemp("", "read-only") // unlike t.TempDir, not inside a private directory
	must.Do(t, err)
	d := open(t, root)
	defer func() { _ = errors.Join(os.Chmod(root, 0o700), os.Remove(root+"/private"), os.RemoveAll(root)) }()
	must.Do(t, errors.Join(d.Put(t.Context(), "k", nil), os.Chmod(root+"/k", 0o444), os.Mkdir(root+"/private", 0),
		os.Chmod(root, 0o555)))
	if denied := race(t, d, "trespass", 1); fmt.Sprint(denied) != "[true true true true]" {
		t.Errorf("reported as denied: %v", denied)
	}
}
