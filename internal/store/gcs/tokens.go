package gcs

import (
	"context"
	"errors"
	"net/http"

	"gocloud.dev/gcp"
	"golang.org/x/oauth2"

	"github.com/hudictl/hudictl/internal/store/backend"
)

// newTokens looks for the credentials again for each token, so that a key file may be replaced.
func newTokens(inFile bool) *backend.Credentials[*oauth2.Token] {
	type grant = backend.Grant[*oauth2.Token]
	client := &http.Client{Timeout: backend.StallTime}
	load := func(ctx context.Context) (grant, error) {
		found, err := gcp.DefaultCredentials(context.WithValue(ctx, oauth2.HTTPClient, client))
		if err != nil {
			return grant{}, err
		}
		if inFile && found.JSON == nil {
			return grant{}, errors.New("their file is gone") // and the machine's service account is someone else
		}
		token, err := found.TokenSource.Token()
		if err != nil {
			return grant{}, err
		}
		return grant{Value: token, Expires: token.Expiry}, nil
	}
	return &backend.Credentials[*oauth2.Token]{Load: load}
}

// authorized gives each request a token.
func authorized(next http.RoundTripper, tokens *backend.Credentials[*oauth2.Token]) backend.Sender {
	return func(r *http.Request) (*http.Response, error) {
		token, err := tokens.Get(r.Context())
		if err != nil {
			if r.Body != nil {
				_ = r.Body.Close()
			}
			return nil, err
		}
		r = r.Clone(r.Context())
		token.SetAuthHeader(r)
		return next.RoundTrip(r)
	}
}
