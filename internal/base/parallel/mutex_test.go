package parallel_test

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hudictl/hudictl/internal/base/parallel"
)

func TestHoldersTakeTurnsWhileTimePasses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, loads := time.Now(), 0
		load := parallel.OnceValues(func() (int, error) { loads++; time.Sleep(time.Minute); return 7, nil })
		var lock parallel.IOMutex
		var all sync.WaitGroup
		for range 5 {
			all.Go(func() {
				if got, _ := load(); got != 7 {
					t.Errorf("loaded %d", got)
				}
				lock.Lock()
				defer lock.Unlock()
				time.Sleep(time.Second)
			})
		}
		all.Wait()
		if took := time.Since(began); loads != 1 || took != time.Minute+5*time.Second {
			t.Errorf("%d loads in %s", loads, took)
		}
	})
}
