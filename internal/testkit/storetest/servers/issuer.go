package servers

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/internal/testkit/storetest"
)

// Issuer hands out short-lived credentials as a user's own tools do, and lets only the newest through to a table.
// For S3 it keeps a shared credentials file, for GCS it is the token service, and for Azure it is the program az.
type Issuer struct {
	t    testing.TB
	file string
	// content returns what the file holds for a token.
	content func(token string) string

	mu      sync.Mutex
	serial  int
	refused int
}

// WithIssuer returns the table behind a second proxy, which checks credentials. On Azure only the test build of the
// command can open it.
func WithIssuer(t testing.TB, table storetest.Table) (storetest.Table, *Issuer) {
	t.Helper()
	i := &Issuer{t: t, file: filepath.Join(t.TempDir(), "credentials")}
	next, inner := storetest.Forward(t, table.Proxy.Address), table.Proxy.Address
	var env []string
	switch scheme, _, _ := strings.Cut(table.URL, ":"); scheme {
	case "s3":
		table.Proxy, env = i.forS3(next)
	case "gs":
		table.Proxy, env = i.forGCS(next)
	default:
		table.Proxy, env = i.forAzure(next)
		// A token needs TLS, which an emulator's URL cannot have. The host is ACCOUNT.DOMAIN, so this one is the proxy.
		account, domain, _ := strings.Cut(table.Proxy.Address, ".")
		table.URL = "azblob://" + Bucket + "/" + Path + "?storage_account=" + account + "&domain=" + domain
		env = append(env, storetest.AzureDomainVariable+"="+domain)
	}
	table.URL = strings.NewReplacer(inner, table.Proxy.Address, "anonymous=true&", "").Replace(table.URL)
	table.Env = slices.Concat(table.Env, env)
	i.Rotate()
	return table, i
}

// Rotate issues new credentials. The old ones are refused from now on.
func (i *Issuer) Rotate() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.serial++
	if err := os.WriteFile(i.file+".new", []byte(i.content(i.token())), 0o600); err != nil {
		i.t.Error(err)
	} else if err := os.Rename(i.file+".new", i.file); err != nil {
		i.t.Error(err)
	}
}

// Refused counts the requests that came with old credentials.
func (i *Issuer) Refused() int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.refused
}

func (i *Issuer) token() string { return fmt.Sprint("token", i.serial) }

func (i *Issuer) guard(header string, refuse func(http.ResponseWriter), next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		i.mu.Lock()
		valid := strings.TrimPrefix(r.Header.Get(header), "Bearer ") == i.token()
		if !valid {
			i.refused++
		}
		i.mu.Unlock()
		if valid {
			next.ServeHTTP(w, r)
		} else {
			refuse(w)
		}
	})
}

func (i *Issuer) forS3(next http.Handler) (*storetest.Proxy, []string) {
	i.content = func(token string) string {
		return "[default]\naws_access_key_id=id\naws_secret_access_key=key\naws_session_token=" + token + "\n"
	}
	refuse := func(w http.ResponseWriter) { storetest.Refuse(w, http.StatusBadRequest, "ExpiredToken") }
	return storetest.NewProxy(i.t, i.guard("X-Amz-Security-Token", refuse, next)),
		[]string{"AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", "AWS_SHARED_CREDENTIALS_FILE=" + i.file}
}

// forGCS replaces the key file too: each token is granted for the secret that came with it.
func (i *Issuer) forGCS(next http.Handler) (*storetest.Proxy, []string) {
	service := storetest.NewProxy(i.t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":3600}`, r.FormValue("refresh_token"))
	}))
	i.content = func(token string) string {
		return fmt.Sprintf(`{"type":"authorized_user","client_id":"c","client_secret":"s","refresh_token":%q,`+
			`"token_uri":"http://%s/token"}`, token, service.Address)
	}
	refuse := func(w http.ResponseWriter) { w.WriteHeader(http.StatusUnauthorized) }
	return storetest.NewProxy(i.t, i.guard("Authorization", refuse, next)),
		[]string{"STORAGE_EMULATOR_HOST=", "GOOGLE_APPLICATION_CREDENTIALS=" + i.file}
}

// forAzure trades a valid token for a SAS token, which Azurite can check.
func (i *Issuer) forAzure(next http.Handler) (*storetest.Proxy, []string) {
	tomorrow := time.Now().Add(24 * time.Hour)
	i.content = func(token string) string {
		return fmt.Sprintf(`{"accessToken":%q,"expires_on":%d}`, token, tomorrow.Unix())
	}
	trade := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Authorization")
		r.URL.Path, r.URL.RawPath = "/"+storetest.AzureAccount+r.URL.Path, ""
		r.URL.RawQuery = strings.TrimPrefix(r.URL.RawQuery+"&"+azureSAS(), "&")
		next.ServeHTTP(w, r)
	})
	refuse := func(w http.ResponseWriter) {
		w.Header().Set("WWW-Authenticate", "Bearer resource_id=https://storage.azure.com")
		storetest.Refuse(w, http.StatusUnauthorized, "InvalidAuthenticationInfo")
	}
	proxy, certificate := storetest.NewTLSProxy(i.t, i.guard("Authorization", refuse, trade))
	dir := filepath.Dir(i.file)
	must.Do(i.t, os.WriteFile(filepath.Join(dir, "ca.pem"), certificate, 0o600))
	must.Do(i.t, os.WriteFile(filepath.Join(dir, "az"), []byte("#!/bin/sh\ncat '"+i.file+"'\n"), 0o700))
	// The chain is cut down to that program, so that it never asks a metadata service.
	return proxy, []string{"AZURE_STORAGE_KEY=", "AZURE_TOKEN_CREDENTIALS=AzureCLICredential",
		"SSL_CERT_FILE=" + filepath.Join(dir, "ca.pem"), "SSL_CERT_DIR=" + dir,
		"PATH=" + dir + string(os.PathListSeparator) + os.Getenv("PATH")}
}
