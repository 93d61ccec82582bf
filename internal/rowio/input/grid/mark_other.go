//go:build !amd64

package grid

func mark(marks, text []byte, s *set) { markWords(marks, text, s) }
