package bucket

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

// fitting rests on this: the count divides each hash less its bucket, and is above every bucket.
func fitting(samples []Sample, fields []string, only int) []Index {
	multiple, highest := 0, 0
	for _, sample := range samples {
		rest := hash(sample.Key, fields) - sample.Bucket
		if rest < 0 {
			return nil
		}
		multiple, highest = gcd(multiple, rest), max(highest, sample.Bucket)
	}
	var fits []Index
	for count := highest + 1; count <= MaxCount; count++ {
		if multiple%count == 0 && (only == 0 || count == only) {
			fits = append(fits, Index{Count: count, Fields: fields})
		}
	}
	return fits
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
