// Package must ends a test at an error that it does not expect.
package must

// T is a test, a benchmark or a run of a property.
type T interface {
	Helper()
	Fatal(args ...any)
}

// Do fails the test if err is not nil.
func Do(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Get returns the value of a call, and panics at its error: Go lets no other argument stand beside a call's two
// results.
func Get[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}
