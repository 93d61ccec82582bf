package s3

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"gocloud.dev/blob/s3blob"

	"github.com/hudictl/hudictl/internal/store/backend"
)

type driver struct {
	backend.Portable
	client     *s3.Client
	name       string
	options    s3blob.Options
	bucketSeen atomic.Bool
}

func (d *driver) rename(request backend.As, key string) {
	var (
		get     *s3.GetObjectInput
		list    *s3.ListObjectsV2Input
		upload  *transfermanager.UploadObjectInput
		manager *transfermanager.Client
	)
	switch {
	case request(&get):
		get.Key = &key
	case request(&list):
		list.Prefix = &key
	case request(&upload) && request(&manager):
		upload.Key = &key
		*manager = *transfermanager.New(d.client, func(o *transfermanager.Options) {
			o.RequestChecksumCalculation = d.options.RequestChecksumCalculation
			o.PartSizeBytes, o.MultipartUploadThreshold = backend.PartSize, backend.PartSize
			o.Concurrency = backend.ParallelParts
			o.FailTimeout = 10 * time.Second // without one, a cancelled upload leaves its parts behind
		})
	}
}

func listedKey(entry backend.As) string {
	var object types.Object
	if entry(&object) {
		return aws.ToString(object.Key)
	}
	var dir types.CommonPrefix
	entry(&dir)
	return aws.ToString(dir.Prefix)
}

func versionOf(reply backend.As) backend.Version {
	var out s3.GetObjectOutput
	reply(&out)
	return backend.Version(aws.ToString(out.ETag))
}

func (d *driver) Read(ctx context.Context, key string, offset, length int64) (backend.Body, error) {
	body, err := d.Portable.Read(ctx, key, offset, length)
	if err == nil || d.Cause(err) == backend.NotFound {
		d.bucketSeen.Store(true)
	}
	return body, err
}

func (d *driver) Stat(ctx context.Context, key string) (backend.Object, error) {
	out, err := d.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &d.name, Key: &key})
	if err == nil {
		return backend.Object{Size: aws.ToInt64(out.ContentLength), ModTime: aws.ToTime(out.LastModified)}, nil
	}
	// The reply to HEAD has no body to tell a missing key from a missing bucket, or a wrong key from a policy.
	if status := statusOf(err); status/100 != 4 {
		return backend.Object{}, err
	} else if status != http.StatusNotFound || !d.bucketSeen.Load() {
		body, readErr := d.Read(ctx, key, 0, -1)
		if readErr != nil {
			return backend.Object{}, readErr
		}
		_ = body.Close()
		if status != http.StatusNotFound {
			return backend.Object{}, err
		}
	}
	return backend.Object{}, &types.NoSuchKey{}
}

func (d *driver) putInput(key string, data []byte) *s3.PutObjectInput {
	in := &s3.PutObjectInput{
		Bucket: &d.name, Key: &key, Body: bytes.NewReader(data), ContentType: aws.String(backend.ContentType),
		ServerSideEncryption: d.options.EncryptionType,
	}
	if d.options.KMSEncryptionID != "" {
		in.SSEKMSKeyId = &d.options.KMSEncryptionID
	}
	return in
}

func (d *driver) Put(ctx context.Context, key string, data []byte) error {
	_, err := d.client.PutObject(ctx, d.putInput(key, data))
	return err
}

// PutIf never goes multipart, where some servers ignore the condition.
func (d *driver) PutIf(ctx context.Context, key string, old backend.Version, data []byte) (backend.Version, error) {
	in := d.putInput(key, data)
	if old == backend.Absent {
		in.IfNoneMatch = aws.String("*")
	} else {
		in.IfMatch = aws.String(string(old))
	}
	out, err := d.client.PutObject(ctx, in, func(o *s3.Options) { o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0 })
	if statusOf(err) == http.StatusNotImplemented {
		return backend.Absent, errors.Join(err, errors.ErrUnsupported)
	}
	if err != nil {
		return backend.Absent, err
	}
	return backend.Version(aws.ToString(out.ETag)), nil
}

func (d *driver) Upload(ctx context.Context, key string) (io.WriteCloser, error) {
	return backend.NewSpool(ctx, d, key, d.Portable.Upload), nil
}

func (d *driver) Delete(ctx context.Context, keys []string) error {
	if len(keys) == 1 {
		_, err := d.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &d.name, Key: &keys[0]})
		if err != nil && d.Cause(err) == backend.NotFound {
			return nil
		}
		return err
	}
	batch := &types.Delete{Quiet: aws.Bool(true)}
	for _, key := range keys {
		batch.Objects = append(batch.Objects, types.ObjectIdentifier{Key: &key})
	}
	// Older servers insist on Content-MD5, which the SDK no longer sends.
	out, err := d.client.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: &d.name, Delete: batch},
		s3.WithAPIOptions(smithyhttp.AddContentChecksumMiddleware))
	if err != nil {
		return err
	}
	for _, failed := range out.Errors { // these come with status 200
		if code := aws.ToString(failed.Code); code != "NoSuchKey" {
			return &smithy.GenericAPIError{Code: code, Message: aws.ToString(failed.Key) + ": " + aws.ToString(failed.Message)}
		}
	}
	return nil
}

func (*driver) DeleteLimit() int { return 1000 }
