package logfile

import (
	"context"

	"github.com/hudictl/hudictl/internal/store"
)

// Headers returns the blocks of a stored log of a known size. The log is closed again, so their content cannot be read.
func Headers(ctx context.Context, st *store.Store, key string, size int64) ([]*Block, error) {
	reader, err := st.NewReader(ctx, key, size)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return (&File{ReaderAt: reader, Name: key, Size: size}).Blocks()
}
