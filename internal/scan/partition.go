package scan

import (
	"net/url"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/scalar"

	"github.com/hudictl/hudictl/internal/config"
	"github.com/hudictl/hudictl/internal/schema"
)

func parsePartition(cfg *config.Table, s *schema.Schema, path string) ([]scalar.Scalar, error) {
	var values []scalar.Scalar
	for i, text := range strings.SplitN(path, "/", len(cfg.PartitionFields)) {
		column, err := s.Resolve(cfg.PartitionFields[i])
		if err != nil {
			return nil, err
		}
		if text = strings.TrimPrefix(text, cfg.PartitionFields[i]+"="); cfg.URLEncode {
			if text, err = url.PathUnescape(text); err != nil {
				return nil, err
			}
		}
		value := scalar.MakeNullScalar(s.Fields[column].Type.Arrow())
		if text != "__HIVE_DEFAULT_PARTITION__" {
			if value, err = scalar.ParseScalar(value.DataType(), text); err != nil {
				return nil, err
			}
		}
		values = append(values, value)
	}
	return values, nil
}
