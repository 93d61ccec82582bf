package azure

import (
	"context"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/hudictl/hudictl/internal/store/backend"
)

type policyFunc func(*policy.Request) (*http.Response, error)

func (f policyFunc) Do(r *policy.Request) (*http.Response, error) { return f(r) }

type onceKey struct{}

// sentOnce marks a request that the SDK must not retry.
func sentOnce(ctx context.Context) context.Context { return context.WithValue(ctx, onceKey{}, true) }

// withRetries bounds the SDK's retry policy for one request by backend.Retries, in place of a count of attempts.
func (d *driver) withRetries(r *policy.Request) (*http.Response, error) {
	var retries backend.Retries
	longestPause := 2 * backend.LongestPause()
	again := func(reply *http.Response, err error) bool {
		if err != nil {
			return retries.AllowAfter(err, d.Cause(err), true)
		}
		// The SDK gives up when it is asked to wait longer than its longest pause.
		if seconds, _ := strconv.Atoi(reply.Header.Get("Retry-After")); seconds > int(longestPause.Seconds()) {
			reply.Header.Del("Retry-After")
		}
		refusal := &azcore.ResponseError{StatusCode: reply.StatusCode, ErrorCode: reply.Header.Get("X-Ms-Error-Code")}
		return retries.Allow(d.Cause(refusal))
	}
	options := policy.RetryOptions{
		MaxRetries: math.MaxInt16, RetryDelay: 50 * time.Millisecond, MaxRetryDelay: longestPause, ShouldRetry: again,
	}
	ctx := r.Raw().Context()
	if ctx.Value(onceKey{}) != nil {
		options.MaxRetries = -1
	}
	return r.WithContext(policy.WithRetryOptions(ctx, options)).Next()
}
