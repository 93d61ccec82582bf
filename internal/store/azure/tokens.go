package azure

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/hudictl/hudictl/internal/store/backend"
)

// tokens stands between the SDK and its chain, where it bounds the wait for a token and outlasts a passing failure.
type tokens struct {
	backend.Credentials[azcore.AccessToken]
	asked atomic.Pointer[policy.TokenRequestOptions]
}

func newTokens(chain azcore.TokenCredential) *tokens {
	t := &tokens{}
	t.Load = func(ctx context.Context) (backend.Grant[azcore.AccessToken], error) {
		token, err := chain.GetToken(ctx, *t.asked.Load())
		if err != nil {
			err = fmt.Errorf("none in AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN, and %w", err)
		}
		return backend.Grant[azcore.AccessToken]{Value: token, Expires: token.ExpiresOn}, err
	}
	return t
}

func (t *tokens) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	t.asked.Store(&options)
	return t.Get(ctx)
}
