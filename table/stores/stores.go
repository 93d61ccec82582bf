// Package stores lets package table open tables in S3, Google Cloud Storage and Azure.
// It is apart because it links the three clouds' SDKs. Import it for its effect:
//
//	import _ "github.com/hudictl/hudictl/table/stores"
package stores

import (
	_ "github.com/hudictl/hudictl/internal/store/azure" // azblob, abfs(s), wasb(s)
	_ "github.com/hudictl/hudictl/internal/store/gcs"   // gs
	_ "github.com/hudictl/hudictl/internal/store/s3"    // s3, s3a, s3n
)
