package backend

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
)

// StatusCause sorts the HTTP statuses that mean the same everywhere. 404 is not one of them.
func StatusCause(status int) Cause {
	switch status {
	case http.StatusUnauthorized:
		return BadIdentity
	case http.StatusForbidden:
		return Denied
	case http.StatusPreconditionFailed:
		return Conflict
	case http.StatusTooManyRequests:
		return Throttled
	case http.StatusServiceUnavailable:
		return Unavailable
	case http.StatusInsufficientStorage:
		return Full
	case http.StatusRequestTimeout, http.StatusInternalServerError, http.StatusBadGateway, http.StatusGatewayTimeout:
		return Interrupted
	}
	return Other
}

// NetworkCause sorts an error that came with no reply.
func NetworkCause(err error) Cause {
	op, isOp := errors.AsType[*net.OpError](err)
	_, isURL := errors.AsType[*url.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case IsCredentialsError(err):
		return BadIdentity
	case untrusted, errors.Is(err, http.ErrSchemeMismatch), isOp && (op.Op == "dial" || op.Op == "proxyconnect"):
		return Unreachable
	case isOp, isURL, errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return Interrupted
	}
	return Other
}

// Describer is a Driver whose SDK's errors are too long to show.
type Describer interface {
	// Describe gives the gist of a reply, or "" for an error that is none.
	Describe(err error) string
}
