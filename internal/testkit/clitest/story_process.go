package clitest

import (
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// patience bounds every wait of a story. Only a story that is failing waits that long.
const patience = 2 * time.Minute

// process is a program that a story has started. Its output goes to NAME.out and NAME.err.
type process struct {
	cmd   *exec.Cmd
	stdin io.WriteCloser
	path  string
	done  chan struct{}
	code  int
}

// withVars sets the leading VAR=VALUE words for the length of run, which gets the other words.
func withVars(ts *testscript.TestScript, words []string, run func(program string, args []string)) {
	name, value, isVar := strings.Cut(words[0], "=")
	if !isVar || len(words) == 1 {
		run(words[0], words[1:])
		return
	}
	defer ts.Setenv(name, ts.Getenv(name))
	ts.Setenv(name, value)
	withVars(ts, words[1:], run)
}

func exits(ts *testscript.TestScript, args []string) {
	withVars(ts, args[1:], func(program string, words []string) {
		err := ts.Exec(program, words...)
		if code := ExitCode(err); code != number(ts, args[0]) {
			ts.Fatalf("exit code %d, want %s (%v)", code, args[0], err)
		}
	})
}

func start(ts *testscript.TestScript, args []string) {
	p := &process{path: ts.MkAbs(args[0]), done: make(chan struct{})}
	withVars(ts, args[1:], func(program string, words []string) {
		if ts.Exec("env", "-0") != nil { // testscript has no other way to list its variables
			storyOf(ts).t.Skip("skipped: needs the env program")
		}
		p.cmd = exec.CommandContext(storyOf(ts).t.Context(), program, words...)
		p.cmd.Dir, p.cmd.Env = ts.MkAbs("."), strings.Split(strings.TrimSuffix(ts.ReadFile("stdout"), "\x00"), "\x00")
	})
	stdout, err := os.Create(p.path + ".out")
	ts.Check(err)
	defer stdout.Close()
	stderr, err := os.Create(p.path + ".err")
	ts.Check(err)
	defer stderr.Close()
	p.cmd.Stdout, p.cmd.Stderr = stdout, stderr
	p.stdin, err = p.cmd.StdinPipe()
	ts.Check(err)
	ts.Check(p.cmd.Start())
	go func() {
		p.code = ExitCode(p.cmd.Wait())
		close(p.done)
	}()
	storyOf(ts).processes[args[0]] = p
	ts.Defer(func() {
		_ = p.cmd.Process.Kill()
		<-p.done
	})
}

func processNamed(ts *testscript.TestScript, name string) *process {
	p := storyOf(ts).processes[name]
	if p == nil {
		ts.Fatalf("no process %s is running", name)
	}
	return p
}

func feed(ts *testscript.TestScript, args []string) {
	p := processNamed(ts, args[0])
	if len(args) == 1 {
		ts.Check(p.stdin.Close())
		return
	}
	_, err := io.WriteString(p.stdin, ts.ReadFile(args[1]))
	ts.Check(err)
}

// sendSignal goes through the shell's kill, which knows the names of signals on each system.
func sendSignal(ts *testscript.TestScript, args []string) {
	pid := strconv.Itoa(processNamed(ts, args[0]).cmd.Process.Pid)
	ts.Check(ts.Exec("sh", "-c", `kill -s "$0" "$1"`, args[1], pid))
}

func finish(ts *testscript.TestScript, args []string) {
	p := processNamed(ts, args[0])
	select {
	case <-p.done:
	case <-time.After(patience):
		ts.Fatalf("%s is still running; its stderr:\n%s", args[0], ts.ReadFile(p.path+".err"))
	}
	delete(storyOf(ts).processes, args[0])
	printTo(ts, ts.Stdout(), ts.ReadFile(p.path+".out"))
	printTo(ts, ts.Stderr(), ts.ReadFile(p.path+".err"))
	if p.code != number(ts, args[1]) {
		ts.Fatalf("%s: exit code %d, want %s", args[0], p.code, args[1])
	}
}

func printTo(ts *testscript.TestScript, w io.Writer, text string) {
	_, err := io.WriteString(w, text)
	ts.Check(err)
}

// await gives up early when every started process has ended, as nothing is left to write the file.
func await(ts *testscript.TestScript, args []string) {
	want, err := regexp.Compile("(?m)" + strings.Join(args[1:], ""))
	ts.Check(err)
	s := storyOf(ts)
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		hopeless := s.allEnded() || time.Now().After(deadline)
		if data, err := os.ReadFile(ts.MkAbs(args[0])); err == nil && want.Match(data) {
			return
		}
		if hopeless {
			for name, p := range s.processes {
				ts.Logf("stderr of %s:\n%s", name, ts.ReadFile(p.path+".err"))
			}
			ts.Fatalf("%s did not appear", strings.Join(args, " with "))
		}
	}
}

func (s *story) allEnded() bool {
	for _, p := range s.processes {
		select {
		case <-p.done:
		default:
			return false
		}
	}
	return len(s.processes) > 0
}
