// Package s3 registers s3://, s3a:// and s3n:// with package store.
package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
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
	pays, err := strconv.ParseBool(cmp.Or(query.Get("requester_pays"), "false"))
	if err != nil {
		return backend.Mount{}, fmt.Errorf("requester_pays is true or false, not %q", query.Get("requester_pays"))
	}
	query.Del("requester_pays")
	query.Del("prefix")
	plain := &url.URL{Scheme: "s3", Host: u.Host, RawQuery: query.Encode()}
	settings, options, err := configure(ctx, plain)
	if err != nil {
		return backend.Mount{}, err
	}
	d := &driver{name: u.Host, options: options}
	if settings.Credentials != nil {
		d.credentials = newCredentials(settings.Credentials, plain)
		settings.Credentials = aws.CredentialsProviderFunc(d.credentials.Get)
	}
	if pays {
		settings.APIOptions = append(settings.APIOptions, smithyhttp.SetHeaderValue("X-Amz-Request-Payer", "requester"))
	}
	settings.Logger = logging.Nop{}
	suitEndpoint(&settings, query)
	d.client = s3.New(settings, useTransport, d.region.follow, d.useRetries)
	d.options.RequestChecksumCalculation = settings.RequestChecksumCalculation
	bucket, err := s3blob.OpenBucket(ctx, d.client, u.Host, &d.options)
	if err != nil {
		return backend.Mount{}, err
	}
	d.Portable = backend.Portable{Bucket: bucket, Rename: d.rename, VersionOf: versionOf}
	return backend.NewMount(d, u.Scheme+"://"+u.Host, u), nil
}

// configure reads the URL's parameters, the environment and the shared files.
func configure(ctx context.Context, u *url.URL) (s3.Options, s3blob.Options, error) {
	opener := &s3blob.URLOpener{}
	bucket, err := opener.OpenBucketURL(ctx, u)
	// gocloud's outer error repeats the query, unless it names a parameter that is neither true nor false.
	inner := errors.Unwrap(err)
	if _, badSwitch := inner.(*strconv.NumError); inner != nil && !badSwitch { //nolint:errorlint // only the next counts
		err = inner
	}
	if err != nil {
		return s3.Options{}, s3blob.Options{}, err
	}
	var client *s3.Client
	bucket.As(&client)
	return client.Options(), opener.Options, bucket.Close()
}

// useTransport keeps the SDK's settings, such as AWS_CA_BUNDLE, and its rule for redirects.
func useTransport(o *s3.Options) {
	var base *http.Transport
	if client, ok := o.HTTPClient.(*awshttp.BuildableClient); ok {
		base = client.GetTransport()
	}
	redirect := func(r *http.Request, via []*http.Request) error {
		if r.Response.StatusCode < http.StatusTemporaryRedirect || len(via) > 5 {
			return http.ErrUseLastResponse
		}
		if r.URL.Host != via[0].URL.Host {
			r.Header.Del("X-Amz-Security-Token")
		}
		return nil
	}
	o.HTTPClient = &http.Client{Transport: backend.NewTransport(base), CheckRedirect: redirect}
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
