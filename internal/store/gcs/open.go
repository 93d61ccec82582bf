// Package gcs registers gs:// with package store.
package gcs

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"

	"cloud.google.com/go/storage"
	"gocloud.dev/blob/gcsblob"
	"gocloud.dev/gcp"
	"google.golang.org/api/option"

	"github.com/hudictl/hudictl/internal/base/fault"
	"github.com/hudictl/hudictl/internal/store/backend"
)

func init() { backend.Register(open, "gs") }

// open makes its own client. gocloud's opener looks for credentials even when told not to, and warns on stdout.
func open(ctx context.Context, u *url.URL) (backend.Mount, error) {
	if u.User != nil {
		return backend.Mount{}, backend.ErrUserInURL
	}
	ctx = context.WithoutCancel(ctx) // the client outlives it
	d := &driver{name: u.Host}
	options, err := d.clientOptions(ctx, u.Query())
	if err != nil {
		return backend.Mount{}, err
	}
	d.client, err = storage.NewClient(ctx, options...)
	if err != nil {
		return backend.Mount{}, err
	}
	bucket, err := gcsblob.OpenBucket(ctx, nil, u.Host, &gcsblob.Options{Client: d.client})
	if err != nil {
		return backend.Mount{}, err
	}
	d.Portable = backend.Portable{Bucket: bucket, Rename: d.rename, VersionOf: versionOf}
	return backend.NewMount(d, "gs://"+u.Host, u), nil
}

func (d *driver) clientOptions(ctx context.Context, query url.Values) ([]option.ClientOption, error) {
	client := &http.Client{Transport: asStored(backend.NewTransport(nil))}
	// Our client carries the credentials. Unless told so, the SDK looks for its own, and asks the metadata service.
	options := []option.ClientOption{
		option.WithHTTPClient(client), option.WithoutAuthentication(), storage.WithJSONReads(),
	}
	anonymous := os.Getenv("STORAGE_EMULATOR_HOST") != ""
	for name := range query {
		switch value := query.Get(name); name {
		case "prefix":
		case "endpoint":
			options = append(options, option.WithEndpoint(strings.TrimSuffix(value, "/")+"/storage/v1/"))
		case "anonymous":
			asked, err := strconv.ParseBool(value)
			if err != nil {
				return nil, fmt.Errorf("anonymous is true or false, not %q", value)
			}
			anonymous = anonymous || asked
		default:
			return nil, fmt.Errorf("unknown parameter %q; gs:// takes anonymous and endpoint", name)
		}
	}
	if anonymous {
		return options, nil
	}
	first, err := gcp.DefaultCredentials(ctx)
	if err != nil {
		return nil, fault.Failed.New("bad_credentials",
			"found no Google credentials (%s); set GOOGLE_APPLICATION_CREDENTIALS, "+
				"run `gcloud auth application-default login`, or add ?anonymous=true for a public bucket", err.Error())
	}
	d.tokens = newTokens(first.JSON != nil)
	client.Transport = authorized(d.tokens.Observe(client.Transport), d.tokens)
	return options, nil
}

// asStored asks for ranges of the bytes that are stored. Otherwise GCS unpacks an object that has Content-Encoding:
// gzip, and ignores the range. The SDK has a switch for this, which its JSON reads refuse.
func asStored(next http.RoundTripper) backend.Sender {
	return func(r *http.Request) (*http.Response, error) {
		if r.Header.Get("Range") != "" {
			r = r.Clone(r.Context())
			r.Header.Set("Accept-Encoding", "gzip")
		}
		return next.RoundTrip(r)
	}
}
