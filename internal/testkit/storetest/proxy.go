package storetest

import (
	"bytes"
	"context"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"
	"time"
)

// Proxy stands between a client and a test server.
type Proxy struct {
	Address  string // host:port
	server   *httptest.Server
	stop     func()
	requests atomic.Int64
	latency  atomic.Int64
	tamper   atomic.Pointer[Tamper]
	pause    atomic.Int64
	deaf     atomic.Bool
}

// Tamper handles a request in the proxy's place. It may pass it on to next.
type Tamper func(w http.ResponseWriter, r *http.Request, next http.Handler)

// NewProxy serves next on a loopback port until the test ends.
func NewProxy(t testing.TB, next http.Handler) *Proxy {
	p := newProxy(t, next)
	p.server.Start()
	return p
}

// NewTLSProxy is NewProxy with TLS and HTTP/2. It also returns the certificate to trust, as PEM.
func NewTLSProxy(t testing.TB, next http.Handler) (*Proxy, []byte) {
	p := newProxy(t, next)
	p.server.EnableHTTP2, p.server.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	p.server.StartTLS()
	return p, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw})
}

func newProxy(t testing.TB, next http.Handler) *Proxy {
	running, stop := context.WithCancel(context.Background())
	p := &Proxy{stop: stop}
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.requests.Add(1)
		if r.ContentLength > 1<<20 && p.deaf.CompareAndSwap(true, false) {
			<-running.Done()
			HangUp()
		}
		// A real store ignores a request that its client did not finish. Not every emulator does.
		body, err := io.ReadAll(paced{r.Body, time.Duration(p.pause.Load())})
		if err != nil {
			HangUp()
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		time.Sleep(time.Duration(p.latency.Load()))
		if tamper := p.tamper.Load(); tamper != nil && *tamper != nil {
			(*tamper)(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	}))
	p.Address = p.server.Listener.Addr().String()
	t.Cleanup(p.Stop)
	return p
}

// Forward passes requests to a server on a loopback address. They keep their Host, which signatures cover.
func Forward(t testing.TB, address string) http.Handler {
	transport := &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true}
	t.Cleanup(transport.CloseIdleConnections)
	return &httputil.ReverseProxy{
		Transport: transport,
		ErrorLog:  log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "http", Host: address})
			r.Out.Host = r.In.Host
		},
	}
}

// Requests counts the HTTP requests so far.
func (p *Proxy) Requests() int64 { return p.requests.Load() }

// SetLatency delays every later request.
func (p *Proxy) SetLatency(d time.Duration) { p.latency.Store(int64(d)) }

// SetTamper hands every later request to f. Nil restores the proxy.
func (p *Proxy) SetTamper(f Tamper) { p.tamper.Store(&f) }

// SetUploadPause makes the proxy wait that long for each 32 KiB of a request.
func (p *Proxy) SetUploadPause(d time.Duration) { p.pause.Store(int64(d)) }

type paced struct {
	io.Reader
	pause time.Duration
}

func (r paced) Read(p []byte) (int, error) {
	if r.pause > 0 {
		p = p[:min(len(p), 32<<10)]
		time.Sleep(r.pause)
	}
	return r.Reader.Read(p)
}

// StallNextUpload leaves the next request of over a megabyte unread.
func (p *Proxy) StallNextUpload() { p.deaf.Store(true) }

// Stop makes the endpoint unreachable.
func (p *Proxy) Stop() {
	p.stop()
	p.server.Close()
}

// HangUp ends a Tamper by dropping the connection.
func HangUp() { panic(http.ErrAbortHandler) }
