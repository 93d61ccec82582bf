package s3

import (
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/middleware"

	"github.com/hudictl/hudictl/internal/store/backend"
)

// retryer is the SDK's standard one, bounded by each operation's backend.Retries. Its own bounds would not last a
// minute of throttling: a count of attempts, and a bucket of tokens that all operations share.
type retryer struct {
	aws.RetryerV2
	d *driver
}

type retriesKey struct{}

// lastAttemptError has no text, since the SDK joins it to the error that counts.
type lastAttemptError struct{}

func (lastAttemptError) Error() string { return "" }

func (d *driver) useRetries(o *s3.Options) {
	o.Retryer, o.RetryMaxAttempts = retryer{retry.NewStandard(), d}, 0
	o.APIOptions = append(o.APIOptions, func(stack *middleware.Stack) error {
		return errors.Join(
			stack.Finalize.Insert(middleware.FinalizeMiddlewareFunc("Retries", beginOperation), "Retry", middleware.Before),
			stack.Finalize.Insert(middleware.FinalizeMiddlewareFunc("Learn", d.learn), "Retry", middleware.After))
	})
}

func beginOperation(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler,
) (middleware.FinalizeOutput, middleware.Metadata, error) {
	return next.HandleFinalize(context.WithValue(ctx, retriesKey{}, new(backend.Retries)), in)
}

// learn mends after an attempt what the next one would fail on too, whoever makes it. The SDK mends the clock.
func (d *driver) learn(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler,
) (middleware.FinalizeOutput, middleware.Metadata, error) {
	tried := d.region.or(d.region.given)
	out, metadata, err := next.HandleFinalize(ctx, in)
	switch {
	case d.credentials == nil:
	case err == nil:
		d.credentials.Accepted()
	case causeOf(err) == backend.BadIdentity:
		d.credentials.Refused()
	}
	return out, metadata, d.region.learn(tried, err)
}

func (retryer) MaxAttempts() int { return 0 }

// IsErrorRetryable leaves the decision to GetRetryToken, which knows the operation.
func (retryer) IsErrorRetryable(err error) bool {
	return retry.NoRetryCanceledError{}.IsErrorRetryable(err) != aws.FalseTernary
}

func (r retryer) GetRetryToken(ctx context.Context, err error) (func(error) error, error) {
	retries, ok := ctx.Value(retriesKey{}).(*backend.Retries)
	if !ok || !retries.AllowAfter(err, r.d.Cause(err), r.RetryerV2.IsErrorRetryable(err)) {
		return nil, lastAttemptError{}
	}
	return func(error) error { return nil }, nil
}

func (r retryer) RetryDelay(attempt int, err error) (time.Duration, error) {
	return backend.Pause(r.d.Cause(err), attempt), nil
}
