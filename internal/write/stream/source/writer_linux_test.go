package source_test

import (
	"os"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"
)

func TestHalfALineIsLeftWhileItsWriterHasTheFileOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReader(t)
		r.add("a.csv", "id,city\n1,lima\n2,oslo")
		probe, err := os.Open(r.path("a.csv"))
		r.must(err)
		_, err = unix.FcntlInt(probe.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
		r.must(probe.Close())
		if err != nil {
			t.Skip("this file system has no leases: ", err)
		}
		writer, err := os.OpenFile(r.path("a.csv"), os.O_WRONLY|os.O_APPEND, 0)
		r.must(err)
		r.must(r.once(r.dir))
		r.follow(func() { time.Sleep(time.Hour) }, func() {
			r.expect("1 lima")
			r.expectWarnings("still being written", 2)
			r.must(writer.Close())
		}, func() {})
		r.expect("1 lima", "2 oslo")
	})
}

func TestAWholeObjectNeedsNoLineEndWhileItsWriterHasTheFileOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, began := newReader(t), time.Now()
		writer, err := os.Create(r.path("a.jsonl"))
		r.must(err)
		defer writer.Close()
		for _, more := range []string{`{"id":1,"city":"lima"}`, "\n" + `{"id":2,"city":"oslo"}`,
			"\n" + `{"id":3,"city":"pune"}`} {
			_, err := writer.WriteString(more)
			r.must(err)
			r.must(r.once(r.dir))
		}
		r.expect("1 lima", "2 oslo", "3 pune")
		if waited := time.Since(began); waited > 0 {
			t.Errorf("it waited for %s", waited)
		}
	})
}
