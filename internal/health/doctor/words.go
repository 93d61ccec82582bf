package doctor

import (
	"github.com/hudictl/hudictl/internal/base/phrase"
	"github.com/hudictl/hudictl/timeline"
)

// named gives "commit 20260301120000000".
func named(i timeline.Instant) string { return string(i.Action) + " " + string(i.Time) }

// is gives "1 key is" and "2 keys are", and have "1 row has" and "2 rows have".
func is(n int64, noun string) string   { return withVerb(n, noun, "is", "are") }
func have(n int64, noun string) string { return withVerb(n, noun, "has", "have") }

func withVerb(n int64, noun, one, many string) string {
	if n == 1 {
		many = one
	}
	return phrase.Plural(n, noun) + " " + many
}
