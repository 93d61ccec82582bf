package s3

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/hudictl/hudictl/internal/store/backend"
)

var errLong = errors.New("the listing has more than one page")

// List asks by prefixes that end in a slash, since a directory bucket takes no others. Any other prefix is looked for
// among the entries of its directory, and only the directories that match are entered.
func (d *driver) List(ctx context.Context, q backend.Query) ([]backend.Object, error) {
	dir := backend.Query{Prefix: q.Prefix[:strings.LastIndexByte(q.Prefix, '/')+1], Shallow: true}
	if dir.Prefix == q.Prefix {
		return d.list(ctx, q, false)
	}
	entries, err := d.list(ctx, dir, !strings.HasSuffix(d.name, "--x-s3"))
	if errors.Is(err, errLong) {
		// An ordinary bucket spares us the rest of a long directory, such as one from which a glob picks a day's input.
		if found, err := d.list(ctx, q, false); statusOf(err) != http.StatusBadRequest {
			return found, err
		}
		entries, err = d.list(ctx, dir, false)
	}
	if err != nil {
		return nil, err
	}
	var found []backend.Object
	for _, entry := range entries {
		switch {
		case !strings.HasPrefix(entry.Key, q.Prefix):
		case q.Shallow || !strings.HasSuffix(entry.Key, "/"):
			found = append(found, entry)
		default:
			below, err := d.list(ctx, backend.Query{Prefix: entry.Key}, false)
			if err != nil {
				return nil, err
			}
			found = append(found, below...)
		}
	}
	return found, nil
}

func (d *driver) list(ctx context.Context, q backend.Query, onePage bool) ([]backend.Object, error) {
	in := &s3.ListObjectsV2Input{Bucket: &d.name, Prefix: &q.Prefix, MaxKeys: aws.Int32(1000)}
	if q.Shallow {
		in.Delimiter = aws.String("/")
	}
	var found []backend.Object
	for {
		page, err := d.client.ListObjectsV2(ctx, in)
		if err != nil {
			return nil, err
		}
		for _, o := range page.Contents {
			found = append(found,
				backend.Object{Key: aws.ToString(o.Key), Size: aws.ToInt64(o.Size), ModTime: aws.ToTime(o.LastModified)})
		}
		for _, dir := range page.CommonPrefixes {
			found = append(found, backend.Object{Key: aws.ToString(dir.Prefix)})
		}
		if in.ContinuationToken = page.NextContinuationToken; aws.ToString(in.ContinuationToken) == "" {
			return found, nil
		}
		if onePage {
			return nil, errLong
		}
	}
}
