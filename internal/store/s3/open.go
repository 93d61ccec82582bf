// Package s3 registers s3://, s3a:// and s3n:// with package store.
package s3

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"gocloud.dev/blob/s3blob"

	"github.com/hudictl/hudictl/internal/store/backend"
)

func init() { backend.Register(open, "s3", "s3a", "s3n") }

// open leaves the URL's parameters and the credential chain to gocloud, then adjusts its client.
func open(ctx context.Context, u *url.URL) (backend.Mount, error) {
	if u.User != nil {
		return backend.Mount{}, backend.ErrUserInURL
	}
	query := u.Query()
	query.Del("prefix")
	opener := &s3blob.URLOpener{}
	plain, err := opener.OpenBucketURL(ctx, &url.URL{Scheme: "s3", Host: u.Host, RawQuery: query.Encode()})
	// gocloud's outer error repeats the query, unless it names a parameter that is neither true nor false.
	inner := errors.Unwrap(err)
	if _, badSwitch := inner.(*strconv.NumError); inner != nil && !badSwitch { //nolint:errorlint // only the next counts
		err = inner
	}
	if err != nil {
		return backend.Mount{}, err
	}
	var client *s3.Client
	plain.As(&client)
	d := &driver{name: u.Host}
	d.client = s3.New(client.Options(), d.tune, func(o *s3.Options) { suitEndpoint(o, query) })
	d.options = opener.Options
	d.options.RequestChecksumCalculation = d.client.Options().RequestChecksumCalculation
	bucket, err := s3blob.OpenBucket(ctx, d.client, u.Host, &d.options)
	if err != nil {
		return backend.Mount{}, err
	}
	d.Portable = backend.Portable{Bucket: bucket, Rename: d.rename, ListedKey: listedKey, VersionOf: versionOf}
	return backend.NewMount(d, u.Scheme+"://"+u.Host, u), nil
}

func (d *driver) tune(o *s3.Options) {
	if o.Region == "" {
		o.Region = "us-east-1"
	}
	o.Logger = logging.Nop{}
	if client, ok := o.HTTPClient.(*awshttp.BuildableClient); ok {
		o.HTTPClient = smithyhttp.ClientDoFunc(backend.FailFast(client.WithTransportOptions(backend.Tune).Freeze().Do))
	}
	if o.Credentials != nil {
		o.Credentials = markedCredentials{o.Credentials}
	}
	o.Retryer = retry.NewStandard(func(r *retry.StandardOptions) {
		r.MaxAttempts, r.RateLimiter = 5, ratelimit.None
		r.Backoff = retry.BackoffDelayerFunc(func(attempt int, err error) (time.Duration, error) {
			return backend.Pause(d.Cause(err), attempt), nil
		})
		worthIt := func(err error) aws.Ternary { return aws.BoolTernary(backend.WorthRetrying(d.Cause(err), err)) }
		r.Retryables = []retry.IsErrorRetryable{retry.NoRetryCanceledError{}, retry.IsErrorRetryableFunc(worthIt)}
	})
}

// suitEndpoint picks the defaults that servers other than Amazon's understand.
func suitEndpoint(o *s3.Options, query url.Values) {
	if !query.Has("endpoint") && o.BaseEndpoint == nil {
		return
	}
	if !query.Has("use_path_style") && !query.Has("s3ForcePathStyle") {
		o.UsePathStyle = true
	}
	if !query.Has("request_checksum_calculation") && os.Getenv("AWS_REQUEST_CHECKSUM_CALCULATION") == "" {
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
	}
}

// markedCredentials keeps a credential service that is down from being taken for the store.
type markedCredentials struct{ aws.CredentialsProvider }

func (m markedCredentials) Retrieve(ctx context.Context) (aws.Credentials, error) {
	credentials, err := m.CredentialsProvider.Retrieve(ctx)
	if err != nil {
		err = fmt.Errorf("none in AWS_ACCESS_KEY_ID, the AWS profile or the machine's role: %w", err)
		err = &backend.CredentialsError{Err: err}
	}
	return credentials, err
}
