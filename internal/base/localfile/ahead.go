package localfile

import "os"

// aheadBytes is how much of a file is handed to the disk at a time.
const aheadBytes = 4 << 20

// Ahead starts a file's bytes on their way to the disk while more are written, so that its sync has little left to
// wait for. The file must be written from its start. Ahead makes nothing durable.
type Ahead struct{ written, sent int64 }

// Write writes to the file.
func (a *Ahead) Write(file *os.File, p []byte) (int, error) {
	n, err := file.Write(p)
	a.written += int64(n)
	if a.written-a.sent >= aheadBytes {
		startWriting(file, a.sent, a.written-a.sent)
		a.sent = a.written
	}
	return n, err
}
