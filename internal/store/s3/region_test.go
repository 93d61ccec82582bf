package s3

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/hudictl/hudictl/internal/testkit/must"
	"github.com/hudictl/hudictl/internal/testkit/storetest"
)

// No request leaves the process: the client answers each itself.
func TestARedirectChangesAmazonsHostAndTheSignature(t *testing.T) {
	storetest.Table{Env: append(storetest.Env(), "AWS_ENDPOINT_URL=", "AWS_ENDPOINT_URL_S3=")}.Setenv(t)
	d := must.Get(open(t.Context(), &url.URL{Scheme: "s3", Host: "bkt"})).Driver.(*driver)
	var sent []string
	answer := smithyhttp.ClientDoFunc(func(r *http.Request) (*http.Response, error) {
		sent = append(sent, r.URL.Host+" "+strings.Split(r.Header.Get("Authorization"), "/")[2])
		reply := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: http.NoBody}
		if len(sent) == 1 {
			reply.StatusCode = http.StatusMovedPermanently
			reply.Header.Set("X-Amz-Bucket-Region", "eu-north-1")
		}
		return reply, nil
	})
	_, err := d.client.PutObject(t.Context(), d.putInput("k", nil), func(o *s3.Options) { o.HTTPClient = answer })
	want := []string{"bkt.s3.us-east-1.amazonaws.com us-east-1", "bkt.s3.eu-north-1.amazonaws.com eu-north-1"}
	if err != nil || !slices.Equal(sent, want) {
		t.Errorf("sent %q: %v", sent, err)
	}
}
