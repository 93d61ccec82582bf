// Package storetest gives tests tables in buckets, and a proxy that counts, delays and spoils
// requests. It links no SDK: package servers starts the servers.
package storetest

import (
	"os"
	"strings"
	"testing"
)

// Table is an empty place for a table.
type Table struct {
	URL   string
	Env   []string // NAME=value, for every process that opens URL
	Proxy *Proxy   // between URL and its server; nil for a directory or memory
}

// Setenv lets this process open the table. The test cannot be parallel.
func (table Table) Setenv(t testing.TB) {
	t.Helper()
	for _, setting := range table.Env {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
}

// The credentials of every test server.
const (
	AccessKey    = "test"
	SecretKey    = "testsecret"
	AzureAccount = "testacct"
	AzureKey     = "dGVzdGtleQ=="
)

// AzureDomainVariable names a domain that the test build takes for one of Azure's.
const AzureDomainVariable = "TEST_AZURE_DOMAIN"

// Env gives every SDK the test credentials, and keeps it from looking for the user's own or asking a metadata service.
func Env() []string {
	return []string{
		"AWS_EC2_METADATA_DISABLED=true", "AWS_ACCESS_KEY_ID=" + AccessKey, "AWS_SECRET_ACCESS_KEY=" + SecretKey,
		"AWS_SESSION_TOKEN=", "AWS_PROFILE=", "AWS_REGION=us-east-1",
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"AWS_WEB_IDENTITY_TOKEN_FILE=", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI=", "AWS_CONTAINER_CREDENTIALS_FULL_URI=",
		"GOOGLE_APPLICATION_CREDENTIALS=" + os.DevNull, // the search ends at a file that it cannot parse
		"AZURE_STORAGE_ACCOUNT=" + AzureAccount, "AZURE_STORAGE_KEY=" + AzureKey,
		"AZURE_STORAGE_SAS_TOKEN=", "AZURE_STORAGE_CONNECTION_STRING=",
	}
}
