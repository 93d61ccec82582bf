// Package azure registers azblob://, abfs(s):// and wasb(s):// with package store.
//
// It takes its settings as gocloud does, but sends requests through the SDK: gocloud rewrites the
// % in a key, which every URL-encoded partition path has.
package azure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"gocloud.dev/blob/azureblob"

	"github.com/hudictl/hudictl/internal/store/backend"
)

func init() { backend.Register(open, "azblob", "abfs", "abfss", "wasb", "wasbs") }

func open(_ context.Context, u *url.URL) (backend.Mount, error) {
	service := azureblob.NewDefaultServiceURLOptions()
	name, base := u.Host, u.Scheme+"://"+u.Host
	switch {
	case u.Scheme == "azblob" && u.User != nil:
		return backend.Mount{}, backend.ErrUserInURL
	case u.Scheme != "azblob":
		account, domain, _ := strings.Cut(u.Host, ".")
		if u.User == nil || domain == "" {
			return backend.Mount{}, fmt.Errorf("write it as %s://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH", u.Scheme)
		}
		name = u.User.Username()
		base = u.Scheme + "://" + name + "@" + u.Host
		service.AccountName, service.StorageDomain = account, strings.Replace(domain, "dfs.", "blob.", 1)
	}
	if err := applyQuery(service, u.Query()); err != nil {
		return backend.Mount{}, err
	}
	d := &driver{}
	client, err := d.newClient(service, name)
	if err != nil {
		return backend.Mount{}, err
	}
	d.client = client
	return backend.NewMount(d, base, u), nil
}

func applyQuery(service *azureblob.ServiceURLOptions, query url.Values) (err error) {
	for name := range query {
		switch value := query.Get(name); name {
		case "prefix":
		case "storage_account":
			service.AccountName = value
		case "domain":
			service.StorageDomain = value
		case "protocol":
			service.Protocol = value
		case "localemu":
			if service.IsLocalEmulator, err = strconv.ParseBool(value); err != nil {
				return fmt.Errorf("localemu is true or false, not %q", value)
			}
		default:
			return fmt.Errorf("unknown parameter %q; Azure URLs take storage_account, domain, protocol and localemu", name)
		}
	}
	return nil
}

// newClient tries an account key, a SAS token, a connection string, then Azure's default chain.
// A key or connection string of another account than the URL's is passed over.
func (d *driver) newClient(service *azureblob.ServiceURLOptions, name string) (*container.Client, error) {
	options := &container.ClientOptions{ClientOptions: azcore.ClientOptions{
		Transport:       &http.Client{Transport: backend.NewTransport(nil)},
		PerCallPolicies: []policy.Policy{policyFunc(d.withRetries)},
	}}
	account, key := service.AccountName, os.Getenv("AZURE_STORAGE_KEY")
	hasKey := key != "" && cmp.Or(os.Getenv("AZURE_STORAGE_ACCOUNT"), account) == account
	connection := cmp.Or(os.Getenv("AZURE_STORAGE_CONNECTION_STRING"), os.Getenv("AZURE_STORAGEBLOB_CONNECTIONSTRING"))
	sameAccount := account == "" || slices.Contains(strings.Split(connection, ";"), "AccountName="+account)
	if connection != "" && sameAccount && !hasKey && service.SASToken == "" {
		return container.NewClientFromConnectionString(connection, name, options)
	}
	if account == "" {
		return nil, errors.New("no storage account is named; set AZURE_STORAGE_ACCOUNT or add ?storage_account=NAME")
	}
	service.SASToken = strings.TrimPrefix(service.SASToken, "?")
	serviceURL, err := azureblob.NewServiceURL(service)
	if err != nil {
		return nil, err
	}
	address, err := url.JoinPath(string(serviceURL), name)
	switch {
	case err != nil:
		return nil, errors.New("the account, container and SAS token do not make a URL") // err would show the token
	case hasKey:
		credential, err := container.NewSharedKeyCredential(account, key)
		if err != nil {
			return nil, &backend.CredentialsError{Err: fmt.Errorf("AZURE_STORAGE_KEY: %w", err)}
		}
		return container.NewClientWithSharedKeyCredential(address, credential, options)
	case service.SASToken != "":
		return container.NewClientWithNoCredential(address, options)
	}
	credential, err := azidentity.NewDefaultAzureCredential(nil)
	if err != nil {
		return nil, &backend.CredentialsError{Err: err}
	}
	source := newTokens(credential)
	d.tokens = &source.Credentials
	options.Transport = &http.Client{Transport: source.Observe(backend.NewTransport(nil))}
	return container.NewClient(address, source, options)
}
