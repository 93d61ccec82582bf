package s3

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/hudictl/hudictl/internal/store/backend"
)

// fromEnvironment is the Source of credentials that came from AWS_ACCESS_KEY_ID.
const fromEnvironment = "EnvConfigCredentials"

// newCredentials asks the chain that was configured at first, and each later time a new one, since a chain reads the
// shared files only once.
func newCredentials(first aws.CredentialsProvider, u *url.URL) *backend.Credentials[aws.Credentials] {
	type grant = backend.Grant[aws.Credentials]
	var source atomic.Pointer[string]
	load := func(ctx context.Context) (grant, error) {
		chain, before := first, source.Load()
		if before != nil {
			settings, _, err := configure(ctx, u)
			if err != nil {
				return grant{}, err
			}
			chain = settings.Credentials
		}
		got, err := chain.Retrieve(ctx)
		if err != nil {
			return grant{}, fmt.Errorf("none in AWS_ACCESS_KEY_ID, the AWS profile or the machine's role: %w", err)
		}
		// A file that is being rewritten must not turn the process into the machine's role.
		if before != nil && got.Source != *before {
			return grant{}, errors.New("they are no longer to be had from " + *before)
		}
		source.Store(&got.Source)
		granted := grant{Value: got, Fixed: got.Source == fromEnvironment}
		if got.CanExpire {
			granted.Expires = got.Expires
		}
		return granted, nil
	}
	return &backend.Credentials[aws.Credentials]{Load: load}
}
