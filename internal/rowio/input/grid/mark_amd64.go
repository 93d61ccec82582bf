package grid

// mark sets the bit of each byte that is in the set, and clears the others. The text's length is a multiple of 16.
//
//go:noescape
func mark(marks, text []byte, s *set)
