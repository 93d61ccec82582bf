//go:build unix

package races_test

import (
	"bufio"
	"math/rand/v2"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/hudictl/hudictl/internal/protocol/lease"
	"github.com/hudictl/hudictl/internal/testkit/clitest"
)

// fate is a signal that a process gets while it runs. The zero value lets it be.
//
// The moment is counted in the process's requests to the store, so that it falls inside its work however loaded the
// machine is. The process runs on meanwhile: the signal finds it anywhere, also within a request.
type fate struct {
	signal   syscall.Signal
	requests int
	delay    time.Duration
	// pause is how long a SIGSTOP lasts.
	pause time.Duration
}

func randomFate(rng *rand.Rand, signal syscall.Signal, requests int) fate {
	return fate{signal: signal, requests: 1 + rng.IntN(requests),
		delay: time.Duration(rng.Int64N(int64(time.Millisecond)))}
}

// outcome is how a command ended. Its Stderr holds JSON lines, without those of requests.
type outcome struct {
	clitest.Result
	requests int
	paused   bool
}

func (f fate) run(cmd *exec.Cmd) (ended outcome) {
	var stdout, stderr strings.Builder
	cmd.Args, cmd.Stdout = append(cmd.Args, "--json", "-v"), &stdout
	log, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return outcome{Result: clitest.Result{Code: -1, Stderr: err.Error()}}
	}
	for lines := bufio.NewScanner(log); lines.Scan(); {
		switch line := lines.Text(); {
		case !strings.Contains(line, `"message":"request"`):
			stderr.WriteString(line + "\n")
		case strings.Contains(line, `"op":"get"`) && strings.Contains(line, lease.Key):
			// If the polls of a wait counted, nearly every signal would find its process waiting.
		default:
			ended.requests++
			if ended.requests == f.requests {
				f.strike(cmd)
				ended.paused = f.signal == syscall.SIGSTOP
			}
		}
	}
	ended.Result = clitest.Result{Code: clitest.ExitCode(cmd.Wait()), Stdout: stdout.String(), Stderr: stderr.String()}
	return ended
}

// strike ignores errors, as the process may have ended by itself.
func (f fate) strike(cmd *exec.Cmd) {
	time.Sleep(f.delay)
	_ = cmd.Process.Signal(f.signal)
	if f.signal == syscall.SIGSTOP {
		time.Sleep(f.pause)
		_ = cmd.Process.Signal(syscall.SIGCONT)
	}
}
