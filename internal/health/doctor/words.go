package doctor

import "github.com/hudictl/hudictl/internal/base/phrase"

// is gives "1 key is" and "2 keys are".
func is[N int | int64](n N, noun string) string {
	return phrase.Plural(n, noun) + agree(n, " is", " are")
}

// have gives "1 row has" and "2 rows have".
func have[N int | int64](n N, noun string) string {
	return phrase.Plural(n, noun) + agree(n, " has", " have")
}

func agree[N int | int64](n N, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}
