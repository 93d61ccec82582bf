package bucket

import (
	"cmp"
	"slices"
)

// Sample is a stored key, and the bucket in which it was found.
type Sample struct {
	Key    string
	Bucket int
}

// maxFields bounds the key columns of which every choice is tried.
const maxFields = 8

// Fitting returns every index that puts the samples where they were found. With a count other than 0, only that one
// is tried. Hudi hashes all key columns unless told otherwise, so fewer are tried only if all do not fit.
func Fitting(samples []Sample, keyFields []string, count int) []Index {
	fits := fitting(samples, keyFields, count)
	if len(fits) > 0 || len(keyFields) > maxFields {
		return fits
	}
	for choice := 1; choice < 1<<len(keyFields)-1; choice++ {
		var fields []string
		for i, field := range keyFields {
			if choice>>i&1 == 1 {
				fields = append(fields, field)
			}
		}
		fits = append(fits, fitting(samples, fields, count)...)
	}
	return fits
}

func fitting(samples []Sample, fields []string, only int) []Index {
	type placed struct{ hash, old, bucket int }
	all := make([]placed, len(samples))
	for i, sample := range samples {
		all[i] = placed{hash(sample.Key, fields), oldHash(sample.Key, fields), sample.Bucket}
	}
	var fits []Index
	for count := max(only, 1); count <= cmp.Or(only, MaxCount); count++ {
		if !slices.ContainsFunc(all, func(p placed) bool { return p.hash%count != p.bucket && p.old%count != p.bucket }) {
			fits = append(fits, Index{Count: count, Fields: fields})
		}
	}
	return fits
}
