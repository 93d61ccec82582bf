package s3

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	endpoints "github.com/aws/smithy-go/endpoints"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// region sends requests to the bucket's own region, once a refusal has named it. The SDK fixes the region for a whole
// operation, but resolves the endpoint and signs anew for each attempt.
type region struct {
	resolver s3.EndpointResolverV2
	signer   s3.HTTPSignerV4
	given    string
	found    atomic.Pointer[string]
}

func (r *region) follow(o *s3.Options) {
	o.Region = cmp.Or(o.Region, "us-east-1")
	r.resolver, r.signer, r.given = o.EndpointResolverV2, o.HTTPSignerV4, o.Region
	o.EndpointResolverV2, o.HTTPSignerV4 = r, r
	o.AuthSchemes = nil // they are made again, with this signer
}

func (r *region) or(name string) string { return cmp.Or(aws.ToString(r.found.Load()), name) }

func (r *region) ResolveEndpoint(ctx context.Context, p s3.EndpointParameters) (endpoints.Endpoint, error) {
	p.Region = aws.String(r.or(aws.ToString(p.Region)))
	return r.resolver.ResolveEndpoint(ctx, p)
}

func (r *region) SignHTTP(ctx context.Context, credentials aws.Credentials, request *http.Request,
	hash, service, name string, at time.Time, options ...func(*v4.SignerOptions),
) error {
	return r.signer.SignHTTP(ctx, credentials, request, hash, service, r.or(name), at, options...)
}

// movedError is the refusal of a request that went to another region than the bucket's.
type movedError struct{ error }

func (e movedError) Unwrap() error { return e.error }

// learn takes the region from the error of an attempt that went to the region tried.
func (r *region) learn(tried string, err error) error {
	name := regionIn(err)
	if name == "" || name == tried {
		return err
	}
	r.found.Store(&name)
	return movedError{err}
}

// regionName keeps a reply from choosing the rest of a host's name.
var regionName = regexp.MustCompile(`^[a-zA-Z0-9-]{1,63}$`)

// regionIn returns the region that a redirect or a refused signature names, or "".
func regionIn(err error) string {
	response, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if status := statusOf(err); !ok || status < 300 || status > 400 {
		return ""
	}
	return regionName.FindString(response.Response.Header.Get("X-Amz-Bucket-Region"))
}
