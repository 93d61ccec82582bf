package backend

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"
)

// One upload holds at most a few parts in memory.
const (
	PartSize      = 8 << 20
	ParallelParts = 3
)

// ErrUserInURL refuses credentials in a URL, which would end up in messages and process lists.
var ErrUserInURL = errors.New("credentials do not belong in the URL; put them in the environment")

// CredentialsError is a failure to obtain credentials, whatever lay behind it.
type CredentialsError struct{ Err error }

func (e *CredentialsError) Error() string { return strings.Join(strings.Fields(e.Err.Error()), " ") }

// IsCredentialsError reports whether a CredentialsError is in the chain.
func IsCredentialsError(err error) bool {
	_, ok := errors.AsType[*CredentialsError](err)
	return ok
}

// Pause returns how long to wait after the given attempt, counted from 1, has failed.
func Pause(cause Cause, attempt int) time.Duration {
	pause := 25 * time.Millisecond
	if cause == Throttled {
		pause *= 4
	}
	pause = min(pause<<attempt, 1500*time.Millisecond)
	// The clock spreads rivals as well as a random number would, and a simulation can replay it.
	return pause/2 + time.Duration(rand.NewPCG(uint64(time.Now().UnixNano()), 0).Uint64()%uint64(pause))
}

// Tune makes a transport give up on a dead endpoint soon, and keep enough connections for parallel requests.
func Tune(t *http.Transport) {
	t.DialContext = (&net.Dialer{Timeout: 5 * time.Second, KeepAlive: 15 * time.Second}).DialContext
	t.TLSHandshakeTimeout = 10 * time.Second
	t.ResponseHeaderTimeout = 20 * time.Second
	t.MaxIdleConns, t.MaxIdleConnsPerHost = 128, 128
}

// NewTransport returns a tuned transport.
func NewTransport() http.RoundTripper {
	t := &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute}
	Tune(t)
	return FailFast(t.RoundTrip)
}

// Sender sends one HTTP request.
type Sender func(*http.Request) (*http.Response, error)

// RoundTrip implements http.RoundTripper.
func (send Sender) RoundTrip(r *http.Request) (*http.Response, error) { return send(r) }

// FailFast takes an endpoint for unreachable if it lets a read time out before it has ever answered.
// Once it has answered, a timeout is worth another attempt.
func FailFast(send Sender) Sender {
	var answered atomic.Bool
	return func(r *http.Request) (*http.Response, error) {
		reply, err := send(r)
		if err == nil {
			answered.Store(true)
		} else if !answered.Load() && os.IsTimeout(err) && (r.Method == http.MethodGet || r.Method == http.MethodHead) {
			err = &net.OpError{Op: "dial", Net: r.URL.Host, Err: os.ErrDeadlineExceeded}
		}
		return reply, err
	}
}

// StatusCause sorts the HTTP statuses that mean the same everywhere. 404 is not one of them.
func StatusCause(status int) Cause {
	switch status {
	case http.StatusUnauthorized:
		return BadIdentity
	case http.StatusForbidden:
		return Denied
	case http.StatusPreconditionFailed:
		return Conflict
	case http.StatusTooManyRequests:
		return Throttled
	case http.StatusInsufficientStorage:
		return Full
	case http.StatusRequestTimeout, http.StatusInternalServerError, http.StatusBadGateway,
		http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return Interrupted
	}
	return Other
}

// NetworkCause sorts an error that came with no reply.
func NetworkCause(err error) Cause {
	op, isOp := errors.AsType[*net.OpError](err)
	_, isURL := errors.AsType[*url.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case IsCredentialsError(err):
		return BadIdentity
	case untrusted, errors.Is(err, http.ErrSchemeMismatch), isOp && (op.Op == "dial" || op.Op == "proxyconnect"):
		return Unreachable
	case isOp, isURL, errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return Interrupted
	}
	return Other
}

// WorthRetrying reports whether an SDK should send a request again. An endpoint that has let a
// connection time out is not tried again, so that the user soon hears of it.
func WorthRetrying(cause Cause, err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); cause == Unreachable {
		return ok && !op.Timeout()
	}
	return cause == Throttled || cause == Interrupted
}

// Describer is a Driver whose SDK's errors are too long to show.
type Describer interface {
	// Describe gives the gist of a reply, or "" for an error that is none.
	Describe(err error) string
}

// spool is an upload that holds its first part back. Most files end there, and then cost one Put
// and no more memory than their size.
type spool struct {
	ctx    context.Context
	key    string
	driver Driver
	begin  Uploader
	head   bytes.Buffer
	upload io.WriteCloser
}

// Uploader has the form of Driver.Upload.
type Uploader = func(ctx context.Context, key string) (io.WriteCloser, error)

// NewSpool returns an upload that ends in the driver's Put if it stays small, and otherwise goes through begin.
func NewSpool(ctx context.Context, d Driver, key string, begin Uploader) io.WriteCloser {
	return &spool{ctx: ctx, key: key, driver: d, begin: begin}
}

func (s *spool) Write(p []byte) (int, error) {
	if s.upload == nil {
		if s.head.Len()+len(p) <= PartSize {
			return s.head.Write(p)
		}
		upload, err := s.begin(s.ctx, s.key)
		if err != nil {
			return 0, err
		}
		s.upload = upload
		if _, err := s.head.WriteTo(upload); err != nil {
			return 0, err
		}
		s.head = bytes.Buffer{}
	}
	return s.upload.Write(p)
}

// Close publishes the object, unless the context has been cancelled.
func (s *spool) Close() error {
	if s.upload != nil {
		return s.upload.Close()
	}
	if err := s.ctx.Err(); err != nil {
		return err
	}
	return s.driver.Put(s.ctx, s.key, s.head.Bytes())
}
