//go:build unix

package races_test

import (
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hudictl/hudictl/internal/testkit/clitest"
	"github.com/hudictl/hudictl/internal/testkit/storetest"
	"github.com/hudictl/hudictl/internal/testkit/storetest/servers"
	"github.com/hudictl/hudictl/internal/testkit/testenv"
)

// refusal is how every command is to fail on a broken store.
type refusal struct {
	exit int
	// codes holds the possible codes, and mentions the words of which the message has one.
	codes, mentions []string
}

var (
	badCredentials = refusal{1, []string{"bad_credentials", "access_denied"}, []string{"credentials", "denied"}}
	noBucket       = refusal{1, []string{"no_bucket"}, []string{"bucket", "container"}}
	unreachable    = refusal{11, []string{"store_unreachable"}, []string{"refused"}}
	diskFull       = refusal{1, []string{"disk_full"}, []string{"space", "too large"}}
)

func (r refusal) check(t *testing.T, what string, result clitest.Result) {
	t.Helper()
	got := failureOf(result)
	named := slices.ContainsFunc(r.mentions, func(word string) bool { return strings.Contains(got.Message, word) })
	if result.Code != r.exit || !slices.Contains(r.codes, got.Code) || !named {
		t.Errorf("%s: exit %d, want %d with %v, mentioning one of %q\n%s",
			what, result.Code, r.exit, r.codes, r.mentions, result.Stderr)
	}
}

// expectAllRefused includes the commands that would make a table if they took the failure for a missing one.
func (s subject) expectAllRefused(want refusal) {
	s.t.Helper()
	write, start := s.batch("refused"), time.Now()
	var group sync.WaitGroup
	for _, line := range [][]string{
		append([]string{"write"}, write...), slices.Concat([]string{"write", "--create"}, write, layout),
		append([]string{"init"}, layout...), {"commit", "--flush"}, {"collect"},
	} {
		group.Go(func() { want.check(s.t, line[0], s.run(line[0], append(line[1:], "--json")...)) })
	}
	group.Wait()
	s.t.Logf("%s: five commands at once took %s", want.codes[0], time.Since(start).Round(time.Millisecond))
}

func answer(status int, code string) storetest.Tamper {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(status)
		fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
	}
}

func TestBrokenStoreIsNamedAndLosesNothing(t *testing.T) {
	t.Parallel()
	for _, server := range servers.All {
		t.Run(server.Name, func(t *testing.T) {
			if server.Name == "seaweedfs" && !testenv.Full() {
				t.Skip("skipped: not in the sample; .ci/full runs it")
			}
			t.Parallel()
			s := newSubject(t, server.Start(t)).created()
			s.firstWrite()
			s.must("write", s.batch("staged", "--no-commit")...)

			s.withWrongCredentials(server.Name).expectAllRefused(badCredentials)
			s.Proxy.SetTamper(nil)
			s.replacing("://"+servers.Bucket, "://absent").expectAllRefused(noBucket)
			stopped := storetest.NewProxy(t, http.NotFoundHandler())
			stopped.Stop()
			s.replacing(s.Proxy.Address, stopped.Address).expectAllRefused(unreachable)

			s.must("commit", "--flush")
			s.expectOnly("first", "staged")
		})
	}
}

// withWrongCredentials has the proxy give the cloud's answer where the server checks no credentials.
func (s subject) withWrongCredentials(server string) subject {
	switch server {
	case "gofakes3":
		s.Proxy.SetTamper(answer(http.StatusForbidden, "SignatureDoesNotMatch"))
	case "fake-gcs-server":
		s.Proxy.SetTamper(answer(http.StatusUnauthorized, "AuthenticationRequired"))
	}
	s.Env = append(slices.Clone(s.Env), "AWS_SECRET_ACCESS_KEY=wrong", "AZURE_STORAGE_KEY=d3Jvbmc=")
	return s
}

func (s subject) replacing(old, with string) subject {
	s.URL, s.Env = strings.Replace(s.URL, old, with, 1), slices.Clone(s.Env)
	for i := range s.Env {
		s.Env[i] = strings.Replace(s.Env[i], old, with, 1)
	}
	return s
}

// Credentials expire at each request of a write in turn. The write has no id, so only a true exit code keeps its
// retry from making duplicates.
func TestCredentialsExpireDuringAWrite(t *testing.T) {
	t.Parallel()
	s := newSubject(t, servers.FakeS3(t), "--lease-ttl", "2s").created()
	s.mustInTime("write", s.batch("first")...)
	held, tally := []string{"first"}, map[int]int{}
	for granted := int64(sampleOr(8, 0)); !t.Failed(); granted += sampleOr[int64](11, 1) {
		var seen atomic.Int64
		s.Proxy.SetTamper(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if seen.Add(1) > granted {
				answer(http.StatusBadRequest, "ExpiredToken")(w, r, next)
			} else {
				next.ServeHTTP(w, r)
			}
		})
		name := fmt.Sprint("b", granted)
		result := s.run("write", s.batch(name, "--json")...)
		s.Proxy.SetTamper(nil)
		s.retry(name, result, badCredentials)
		held = append(held, name)
		s.expectBatches(s.collect(), held...)
		tally[result.Code]++
		if result.Code == 0 && seen.Load() <= granted {
			break
		}
	}
	s.expectOnlyOnceSettled(held...)
	t.Logf("exit codes: %v", tally)
}

// retry does what a script should, once the cause of a write's failure has been cured.
func (s subject) retry(batch string, result clitest.Result, cause refusal) {
	s.t.Helper()
	switch result.Code {
	case 0:
	case 14:
		s.mustInTime("write", s.batch(batch, "--id", failureOf(result).ID)...)
	default:
		if !s.lapsed(result) {
			cause.check(s.t, "write "+batch, result)
		}
		s.mustInTime("write", s.batch(batch)...)
	}
}

func TestFileSizeLimitIsNamedAndLosesNothing(t *testing.T) {
	t.Parallel()
	s := newSubject(t, directory(t)).created()
	s.firstWrite()
	// The limit, in blocks of 512 bytes, stops the lease at first and then a data file.
	for _, blocks := range []string{"0", "2"} {
		write := s.command("write", s.batch("limited", "--json")...)
		shell := exec.CommandContext(t.Context(), "sh", append([]string{"-c", "ulimit -f " + blocks + ` && exec "$@"`, "sh"},
			write.Args...)...)
		diskFull.check(t, "write within "+blocks+" blocks", clitest.Capture(shell))
		s.expectBatches(s.collect(), "first")
	}
	s.must("write", s.batch("limited")...)
	s.expectOnly("first", "limited")
}
