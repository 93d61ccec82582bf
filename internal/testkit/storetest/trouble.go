package storetest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
)

// Troubles holds what a cloud does to a request on a bad day.
var Troubles = map[string]Tamper{
	"throttle": Throttle, "stall": Stall, "stall midway": StallMidway, "cut": Cut, "cut midway": CutMidway,
	"cut error": CutError,
}

// Throttle turns a request away, in the words of the cloud that it is for.
func Throttle(w http.ResponseWriter, r *http.Request, _ http.Handler) {
	switch {
	case strings.Contains(r.URL.Path, "/storage/v1/"):
		w.WriteHeader(http.StatusTooManyRequests)
		fmt.Fprint(w, `{"error":{"code":429,"message":"rateLimitExceeded"}}`)
	case r.Header.Get("X-Ms-Version") != "":
		w.Header().Set("Retry-After", "30")
		Refuse(w, http.StatusServiceUnavailable, "ServerBusy")
	default:
		Refuse(w, http.StatusServiceUnavailable, "SlowDown")
	}
}

// Refuse answers with an error that the SDKs of S3 and Azure understand.
func Refuse(w http.ResponseWriter, status int, code string) {
	w.Header().Set("X-Ms-Error-Code", code)
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>injected</Message></Error>", code)
}

// Stall neither passes a request on nor answers it.
func Stall(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
	<-r.Context().Done()
	HangUp()
}

// Cut drops the connection without passing the request on.
func Cut(http.ResponseWriter, *http.Request, http.Handler) { HangUp() }

// StallMidway passes a request on, and falls silent in the middle of the reply.
func StallMidway(w http.ResponseWriter, r *http.Request, next http.Handler) {
	halfReply(w, r, next)
	Stall(w, r, next)
}

// CutMidway passes a request on, and drops the connection in the middle of the reply.
func CutMidway(w http.ResponseWriter, r *http.Request, next http.Handler) {
	halfReply(w, r, next)
	HangUp()
}

// CutError drops the connection in the middle of a refusal.
func CutError(w http.ResponseWriter, r *http.Request, _ http.Handler) {
	CutMidway(w, r, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { Throttle(w, r, nil) }))
}

// halfReply sends nothing of a reply that has no body.
func halfReply(w http.ResponseWriter, r *http.Request, next http.Handler) {
	reply := httptest.NewRecorder()
	next.ServeHTTP(reply, r)
	if body := reply.Body.Bytes(); len(body) > 0 && r.Method != http.MethodHead {
		maps.Copy(w.Header(), reply.Header())
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		w.WriteHeader(reply.Code)
		_, _ = w.Write(body[:len(body)/2])
		_ = http.NewResponseController(w).Flush()
	}
}

// AtRandom gives that share of the requests one of the troubles.
func AtRandom(seed uint64, share float64, troubles ...Tamper) Tamper {
	var mu sync.Mutex
	dice := rand.New(rand.NewPCG(seed, 0))
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		mu.Lock()
		spared, trouble := dice.Float64() >= share, troubles[dice.IntN(len(troubles))]
		mu.Unlock()
		if spared {
			next.ServeHTTP(w, r)
		} else {
			trouble(w, r, next)
		}
	}
}
