package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hudictl/hudictl/internal/store"
	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/internal/testkit/storetest"
	"github.com/hudictl/hudictl/internal/testkit/storetest/servers"
)

// demanding returns a table on S3 whose proxy passes on the requests that refuse does not answer.
func demanding(t *testing.T, refuse func(w http.ResponseWriter, r *http.Request) bool) storetest.Table {
	table := servers.FakeS3(t)
	table.Setenv(t)
	table.Proxy.SetTamper(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !refuse(w, r) {
			next.ServeHTTP(w, r)
		}
	})
	return table
}

// expectEachWorksFirst makes each call the first of a store, which has yet to learn anything.
func expectEachWorksFirst(t *testing.T, location string) {
	t.Helper()
	for call := range (subject{}).calls(t, "") {
		if err := store.UnlessNotFound(subject{Store: open(t, location, nil)}.calls(t, call)[call]()); err != nil {
			t.Errorf("%s: %v", call, err)
		}
	}
	if o, err := open(t, location, nil).Stat(t.Context(), "put-put"); err != nil || o.Size != 1 || o.ModTime.IsZero() {
		t.Errorf("stat: %v, %v", o, err)
	}
}

func TestS3FindsTheBucketsRegion(t *testing.T) {
	for status, code := range map[int]string{301: "PermanentRedirect", 400: "AuthorizationHeaderMalformed"} {
		table := demanding(t, func(w http.ResponseWriter, r *http.Request) bool {
			wrong := !strings.Contains(r.Header.Get("Authorization"), "/eu-north-1/s3/")
			if wrong {
				w.Header().Set("X-Amz-Bucket-Region", "eu-north-1")
				storetest.Refuse(w, status, code)
			}
			return wrong
		})
		expectEachWorksFirst(t, table.URL)
		st, before := open(t, table.URL, nil), table.Proxy.Requests()
		must.Do(t, errors.Join(st.Put(t.Context(), "a", nil), st.Put(t.Context(), "b", nil)))
		if n := table.Proxy.Requests() - before; n != 3 {
			t.Errorf("2 writes took %d requests", n)
		}
	}
}

func TestS3CorrectsItsClock(t *testing.T) {
	expectEachWorksFirst(t, demanding(t, func(w http.ResponseWriter, r *http.Request) bool {
		now := time.Now().Add(time.Hour).UTC()
		w.Header().Set("Date", now.Format(http.TimeFormat))
		signed, _ := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
		r.Header.Del("X-Amz-Date") // or gofakes3 would compare it with its own clock
		skewed := now.Sub(signed).Abs() > 15*time.Minute
		if skewed {
			storetest.Refuse(w, http.StatusForbidden, "RequestTimeTooSkewed")
		}
		return skewed
	}).URL)
}

func TestS3PaysOnlyWhenAsked(t *testing.T) {
	table := demanding(t, func(w http.ResponseWriter, r *http.Request) bool {
		unpaid := r.Header.Get("X-Amz-Request-Payer") != "requester" ||
			!strings.Contains(r.Header.Get("Authorization"), "x-amz-request-payer")
		if unpaid {
			storetest.Refuse(w, http.StatusForbidden, "AccessDenied")
		}
		return unpaid
	})
	subject{Store: open(t, table.URL, nil)}.expectAllFail(t, "access_denied")
	expectEachWorksFirst(t, table.URL+"&requester_pays=true")
	must.Do(t, upload(t.Context(), open(t, table.URL+"&requester_pays=true", nil), "large", large()))
}

func TestS3OutlastsTheThrottlingCodes(t *testing.T) {
	setTimers(t, 20*time.Second, 4*time.Second)
	var seen atomic.Int32
	table := demanding(t, func(w http.ResponseWriter, _ *http.Request) bool {
		throttled := seen.Add(1)%7 != 0
		if throttled {
			storetest.Refuse(w, http.StatusBadRequest, "ThrottlingException") // as from the service of a bucket's key
		}
		return throttled
	})
	st := open(t, table.URL, nil)
	_, err := st.Create(t.Context(), "a", []byte("x"))
	must.Do(t, errors.Join(err, st.Put(t.Context(), "b", nil)))
}

func TestS3DeletesAgainOnlyTheKeysThatFailed(t *testing.T) {
	var batches []int
	table := demanding(t, func(w http.ResponseWriter, r *http.Request) bool {
		body, _ := io.ReadAll(r.Body)
		batches = append(batches, bytes.Count(body, []byte("<Key>")))
		fmt.Fprint(w, "<DeleteResult>")
		if len(batches) < 3 {
			fmt.Fprintf(w, "<Error><Key>lake/trips/b</Key><Code>%s</Code></Error>",
				[]string{"InternalError", "SlowDown"}[len(batches)-1])
		}
		fmt.Fprint(w, "</DeleteResult>")
		return true
	})
	if err := open(t, table.URL, nil).Delete(t.Context(), "a", "b", "c"); err != nil || fmt.Sprint(batches) != "[3 1 1]" {
		t.Errorf("batches of %v: %v", batches, err)
	}
}

func TestS3ListsByPrefixesThatEndInASlash(t *testing.T) {
	var refused atomic.Int32
	table := demanding(t, func(w http.ResponseWriter, r *http.Request) bool {
		query := r.URL.Query()
		bad := query.Has("list-type") && !strings.HasSuffix(query.Get("prefix"), "/")
		if bad {
			refused.Add(1)
			storetest.Refuse(w, http.StatusBadRequest, "InvalidRequest")
		}
		return bad
	})
	s := subject{Store: open(t, table.URL, nil)}
	for _, key := range []string{"d/ab", "d/abc/x/1", "d/ac", "d/b/ab"} {
		must.Do(t, s.Put(t.Context(), key, nil))
	}
	for i := range 1001 {
		must.Do(t, s.Put(t.Context(), fmt.Sprintf("d/long/%04d", i), nil))
	}
	before := table.Proxy.Requests()
	s.expectKeys(t, "d/ab", "d/ab", "d/abc/x/1")
	if n := table.Proxy.Requests() - before; n != 2 || refused.Load() != 0 {
		t.Errorf("%d requests, of which %d were refused", n, refused.Load())
	}
	s.expectKeys(t, "d/long/100", "d/long/1000")
}

func TestRotatedCredentialsAreReadAgain(t *testing.T) {
	for _, start := range []func(testing.TB) storetest.Table{servers.FakeS3, servers.FakeGCS} {
		table, issuer := servers.WithIssuer(t, start(t))
		table.Setenv(t)
		s := subject{Store: open(t, table.URL, nil)}
		must.Do(t, s.Put(t.Context(), "k", nil))
		for call, do := range s.calls(t, "k") {
			issuer.Rotate()
			refused := issuer.Refused()
			if err := store.UnlessNotFound(do()); err != nil || issuer.Refused() == refused {
				t.Errorf("%s, %s: %v", table.URL, call, err)
			}
		}
	}
}

func TestS3WaitsForACredentialProcessThatIsLate(t *testing.T) {
	dir := t.TempDir()
	issue := func(token string) {
		text := fmt.Sprintf(`{"Version":1,"AccessKeyId":"id","SecretAccessKey":"key","SessionToken":%q}`, token)
		if err := os.WriteFile(filepath.Join(dir, "token"), []byte(text), 0o600); err != nil {
			t.Error(err)
		}
	}
	var seen atomic.Int32
	table := demanding(t, func(w http.ResponseWriter, r *http.Request) bool {
		n := seen.Add(1)
		expired := n > 1 && r.Header.Get("X-Amz-Security-Token") == "old"
		if n == 4 {
			issue("new")
		}
		if expired {
			storetest.Refuse(w, http.StatusBadRequest, "ExpiredToken")
		}
		return expired
	})
	issue("old")
	config := filepath.Join(dir, "config")
	must.Do(t, os.WriteFile(config, []byte("[default]\ncredential_process = cat "+dir+"/token\n"), 0o600))
	storetest.Table{Env: []string{"AWS_CONFIG_FILE=" + config, "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY="}}.Setenv(t)
	st := open(t, table.URL, nil)
	must.Do(t, errors.Join(st.Put(t.Context(), "a", nil), st.Put(t.Context(), "b", nil)))
}
