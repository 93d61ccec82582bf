package parallel

import "sync"

// IOMutex is a lock that may be held across a request to the store. Its zero value is unlocked.
//
// Under testing/synctest, time stands still while any goroutine waits for a sync.Mutex or a sync.Once, so a holder
// that waits for a simulated store would never go on. Waiting for an IOMutex lets time pass.
type IOMutex struct {
	guard sync.Mutex
	freed sync.Cond
	held  bool
}

// Lock waits until the lock is free, and takes it.
func (m *IOMutex) Lock() {
	m.guard.Lock()
	defer m.guard.Unlock()
	if m.freed.L == nil {
		m.freed.L = &m.guard
	}
	for m.held {
		m.freed.Wait()
	}
	m.held = true
}

// Unlock frees the lock.
func (m *IOMutex) Unlock() {
	m.guard.Lock()
	defer m.guard.Unlock()
	m.held = false
	m.freed.Signal()
}

// OnceValues is sync.OnceValues for a function that waits.
func OnceValues[A, B any](load func() (A, B)) func() (A, B) {
	var turn IOMutex
	once := sync.OnceValues(load)
	return func() (A, B) {
		turn.Lock()
		defer turn.Unlock()
		return once()
	}
}
