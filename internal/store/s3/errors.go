package s3

import (
	"errors"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/hudictl/hudictl/internal/store/backend"
)

var causes = map[string]backend.Cause{
	"NoSuchKey":                  backend.NotFound,
	"NoSuchBucket":               backend.NoBucket,
	"PreconditionFailed":         backend.Conflict,
	"AccessDenied":               backend.Denied,
	"InvalidAccessKeyId":         backend.BadIdentity,
	"SignatureDoesNotMatch":      backend.BadIdentity,
	"ExpiredToken":               backend.BadIdentity,
	"InvalidToken":               backend.BadIdentity,
	"TokenRefreshRequired":       backend.BadIdentity,
	"RequestTimeTooSkewed":       backend.Misdirected,
	"QuotaExceeded":              backend.Full,
	"SlowDownRead":               backend.Throttled, // MinIO's
	"SlowDownWrite":              backend.Throttled,
	"ConditionalRequestConflict": backend.Throttled, // 409: it overlapped another write, and is to be sent again
	"OperationAborted":           backend.Throttled,
	"InternalError":              backend.Interrupted,
	"RequestTimeout":             backend.Interrupted,
	"ServiceUnavailable":         backend.Unavailable,
	"NoSuchUpload":               backend.Interrupted, // the reply to its completion was lost, or it was aborted
}

func (d *driver) Cause(err error) backend.Cause { return d.credentials.Sort(causeOf(err)) }

func causeOf(err error) backend.Cause {
	if backend.IsCredentialsError(err) {
		return backend.BadIdentity
	}
	if errors.Is(err, errors.ErrUnsupported) {
		return backend.Unsupported
	}
	if _, ok := errors.AsType[movedError](err); ok {
		return backend.Misdirected
	}
	if retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(err).Bool() {
		return backend.Throttled
	}
	if reply, ok := errors.AsType[smithy.APIError](err); ok {
		if cause, known := causes[reply.ErrorCode()]; known {
			return cause
		}
	}
	if status := statusOf(err); status >= 300 {
		return backend.StatusCause(status)
	}
	return backend.NetworkCause(err)
}

func (*driver) Describe(err error) string {
	reply, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return ""
	}
	text := strings.TrimSuffix(reply.ErrorCode()+": "+reply.ErrorMessage(), ": ")
	if region := regionIn(err); region != "" {
		text += "; the bucket is in " + region + ", so check the endpoint, or add ?region=" + region
	}
	return text
}

// statusOf returns 0 for an error that came with no reply.
func statusOf(err error) int {
	response, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if ok && response.Response != nil && response.Response.Response != nil {
		return response.HTTPStatusCode()
	}
	return 0
}
