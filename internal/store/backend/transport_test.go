package backend

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
)

const bodySize = 10 * step

// slowly copies a body in ten steps, or in as many as are given, with a pause before each.
func slowly(w io.Writer, r io.Reader, steps int, pause time.Duration) error {
	for range steps {
		time.Sleep(pause)
		if _, err := io.CopyN(w, r, step); err != nil {
			return err
		}
	}
	return nil
}

// pace says how one exchange goes. The server takes and gives that many steps of the two bodies.
type pace struct {
	taken, given                int
	network, producer, consumer time.Duration
}

func (p pace) serve(conn net.Conn) {
	r, err := http.ReadRequest(bufio.NewReader(conn))
	if err == nil && slowly(io.Discard, r.Body, p.taken, p.network) == nil && p.taken == 10 && p.given >= 0 {
		fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n", bodySize)
		_ = slowly(conn, bytes.NewReader(make([]byte, bodySize)), p.given, p.network)
	}
}

func (p pace) exchange(ctx context.Context) error {
	base := &http.Transport{}
	client := http.Client{Transport: NewTransport(base)}
	base.DialContext = func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		go p.serve(far)
		return near, nil
	}
	body, producer := io.Pipe()
	go func() {
		producer.CloseWithError(slowly(producer, bytes.NewReader(make([]byte, bodySize)), 10, p.producer))
	}()
	ctx, cancel := Download(ctx)
	defer cancel(nil)
	request, _ := http.NewRequestWithContext(ctx, http.MethodPut, "http://127.0.0.1/", body)
	request.ContentLength = bodySize
	reply, err := client.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	return slowly(io.Discard, reply.Body, 10, p.consumer)
}

func TestOnlyATransferThatStandsStillIsCut(t *testing.T) {
	for name, c := range map[string]struct {
		pace
		cut bool
	}{
		"slow network":     {pace{taken: 10, given: 10, network: StallTime - time.Second}, false},
		"slow producer":    {pace{taken: 10, given: 10, producer: time.Hour}, false},
		"slow consumer":    {pace{taken: 10, given: 10, consumer: time.Hour}, false},
		"stalled upload":   {pace{taken: 5}, true},
		"no reply":         {pace{taken: 10, given: -1}, true},
		"stalled download": {pace{taken: 10, given: 5}, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				err := c.exchange(t.Context())
				if took := time.Since(start); !c.cut && err != nil ||
					c.cut && (NetworkCause(err) != Interrupted || errors.Is(err, context.Canceled) || took != StallTime) {
					t.Errorf("after %s: %v", took, err)
				}
			})
		})
	}
}

func TestAConnectTimeoutIsRetriedOnceTheEndpointHasAnswered(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	base := &http.Transport{DisableKeepAlives: true}
	client := http.Client{Transport: NewTransport(base)}
	connect := base.DialContext
	for _, answered := range []bool{false, true} {
		base.DialContext = func(context.Context, string, string) (net.Conn, error) {
			return nil, &net.OpError{Op: "dial", Err: os.ErrDeadlineExceeded}
		}
		_, err := client.Post(server.URL, "", iotest.ErrReader(io.EOF)) //nolint:bodyclose // it fails
		if cause := NetworkCause(err); cause != Unreachable || new(Retries).AllowAfter(err, cause, true) != answered {
			t.Errorf("answered %v: %v", answered, err)
		}
		base.DialContext = connect
		reply, err := client.Get(server.URL)
		if err != nil {
			t.Fatal(err)
		}
		_ = reply.Body.Close()
	}
}

func TestHowLongEachCauseIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const patient = 0
		for cause, want := range map[Cause]int{Throttled: patient, Unavailable: patient, Expired: patient,
			Interrupted: 5, Unreachable: 5, Misdirected: 5, BadIdentity: 2, Denied: 1, Other: 1, Conflict: 1} {
			start, attempts := time.Now(), 1
			for retries := (Retries{}); retries.Wait(t.Context(), cause); {
				attempts++
			}
			if took := time.Since(start); want != patient && attempts != want ||
				want == patient && (took < time.Minute || took > 63*time.Second) {
				t.Errorf("cause %d: %d attempts in %s", cause, attempts, took)
			}
		}
	})
}
