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
	"golang.org/x/oauth2"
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
	ctx = context.WithoutCancel(ctx) // tokens are renewed with it, also while cleaning up
	options, err := clientOptions(ctx, u.Query())
	if err != nil {
		return backend.Mount{}, err
	}
	client, err := storage.NewClient(ctx, options...)
	if err != nil {
		return backend.Mount{}, err
	}
	bucket, err := gcsblob.OpenBucket(ctx, nil, u.Host, &gcsblob.Options{Client: client})
	if err != nil {
		return backend.Mount{}, err
	}
	d := &driver{client: client, name: u.Host}
	d.Portable = backend.Portable{Bucket: bucket, Rename: d.rename, VersionOf: versionOf}
	return backend.NewMount(d, "gs://"+u.Host, u), nil
}

func clientOptions(ctx context.Context, query url.Values) ([]option.ClientOption, error) {
	client := &http.Client{Transport: backend.NewTransport()}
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
	credentials, err := gcp.DefaultCredentials(ctx)
	if err != nil {
		return nil, fault.Failed.New("bad_credentials",
			"found no Google credentials (%s); set GOOGLE_APPLICATION_CREDENTIALS, "+
				"run `gcloud auth application-default login`, or add ?anonymous=true for a public bucket", err.Error())
	}
	client.Transport = &oauth2.Transport{Base: client.Transport, Source: markedTokens{credentials.TokenSource}}
	return options, nil
}

// markedTokens keeps a token service that is down from being taken for the store.
type markedTokens struct{ oauth2.TokenSource }

func (m markedTokens) Token() (*oauth2.Token, error) {
	token, err := m.TokenSource.Token()
	if err != nil {
		return nil, &backend.CredentialsError{Err: err}
	}
	return token, nil
}
