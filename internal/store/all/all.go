// Package all registers every cloud driver with package store. Importing it links their SDKs.
package all

import (
	_ "github.com/hudictl/hudictl/internal/store/azure" // azblob, abfs(s), wasb(s)
	_ "github.com/hudictl/hudictl/internal/store/gcs"   // gs
	_ "github.com/hudictl/hudictl/internal/store/s3"    // s3, s3a, s3n
)
