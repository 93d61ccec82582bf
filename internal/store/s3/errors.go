package s3

import (
	"errors"
	"strings"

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
	"QuotaExceeded":              backend.Full,
	"SlowDown":                   backend.Throttled,
	"ConditionalRequestConflict": backend.Throttled, // 409: it overlapped another write, and is to be sent again
	"OperationAborted":           backend.Throttled,
	"InternalError":              backend.Interrupted,
	"RequestTimeout":             backend.Interrupted,
}

func (*driver) Cause(err error) backend.Cause {
	if backend.IsCredentialsError(err) {
		return backend.BadIdentity
	}
	if errors.Is(err, errors.ErrUnsupported) {
		return backend.Unsupported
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
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		status, region := response.HTTPStatusCode(), response.Response.Header.Get("X-Amz-Bucket-Region")
		if region != "" && status <= 400 {
			text += "; the bucket is in " + region + ", so set AWS_REGION or add ?region=" + region
		}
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
