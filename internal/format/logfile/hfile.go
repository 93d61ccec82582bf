package logfile

import (
	"github.com/hudictl/hudictl/internal/format/hfile"
	"github.com/hudictl/hudictl/timeline"
)

// HFile opens the content of an HFile block.
func (b *Block) HFile() (*hfile.File, error) {
	return hfile.Open(b.Content(), b.contentSize, b.file.Name)
}

// AppendHFile appends an HFile block. The schema is that of the cells' values, and their keys must ascend.
func AppendHFile(dst []byte, instant timeline.Time, avroSchema string, cells []hfile.Cell) ([]byte, error) {
	content, err := hfile.Encode(avroSchema, cells)
	if err != nil {
		return nil, err
	}
	dst, frame := beginBlock(dst, HFile, map[int32]string{keyInstant: string(instant), keySchema: avroSchema})
	return frame.end(append(dst, content...)), nil
}
