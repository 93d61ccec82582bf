package servers

import (
	"bytes"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/sas"

	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/internal/testkit/storetest"
)

// This file stores objects as only other tools do, on gofakes3, fake-gcs-server and Azurite.

// PutEncoded stores an object below the table with that Content-Encoding.
func PutEncoded(t testing.TB, table storetest.Table, key string, data []byte, encoding string) {
	t.Helper()
	put(t, table, key, data, http.Header{"Content-Encoding": {encoding}, "X-Ms-Blob-Content-Encoding": {encoding}})
}

// PutFolder stores the blob that stands for a directory on Azure.
func PutFolder(t testing.TB, table storetest.Table, dir string) {
	t.Helper()
	put(t, table, dir, nil, http.Header{"X-Ms-Meta-hdi_isfolder": {"true"}})
}

func put(t testing.TB, table storetest.Table, key string, data []byte, header http.Header) {
	t.Helper()
	method, target := http.MethodPut, "/"+Bucket+"/"+Path+"/"+key
	switch scheme, _, _ := strings.Cut(table.URL, ":"); scheme {
	case "gs":
		query := url.Values{"uploadType": {"media"}, "name": {Path + "/" + key}}
		query["contentEncoding"] = header["Content-Encoding"]
		method, target = http.MethodPost, "/upload/storage/v1/b/"+Bucket+"/o?"+query.Encode()
		header.Del("Content-Encoding")
	case "azblob":
		target = "/" + storetest.AzureAccount + target + "?" + azureSAS()
		header.Set("X-Ms-Blob-Type", "BlockBlob")
		header.Del("Content-Encoding")
	}
	request := must.Get(http.NewRequestWithContext(t.Context(), method, "http://"+table.Proxy.Address+target,
		bytes.NewReader(data)))
	request.Header = header
	reply, err := http.DefaultClient.Do(request)
	must.Do(t, err)
	must.Do(t, reply.Body.Close())
	if reply.StatusCode >= 300 {
		t.Errorf("storing %s: %s", key, reply.Status)
	}
}

// azureSAS returns a query that allows anything on Azurite.
func azureSAS() string {
	key := must.Get(container.NewSharedKeyCredential(storetest.AzureAccount, storetest.AzureKey))
	values := sas.AccountSignatureValues{ExpiryTime: time.Now().Add(time.Hour), Permissions: "rwdlc", ResourceTypes: "sco"}
	signed := must.Get(values.SignWithSharedKey(key))
	return signed.Encode()
}
