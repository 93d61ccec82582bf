package basefile

import "github.com/hudictl/hudictl/timeline"

// Continue ends the rows that are added one by one, and returns the file, to take groups of an instant's new rows.
// The writer still closes it.
func (w *Writer) Continue(instant timeline.Time) (*File, error) {
	err := w.flush()
	if w.file.format.metaFields {
		w.file.constants[timeColumn] = []byte(instant)
	}
	return w.file, err
}
