package markers

// Orphans returns the marked paths that a commit must delete before it completes: those that it does not hold.
// A version 6 log is never among them, since it may also hold the blocks of other writes.
func (s Set) Orphans(held func(path string) bool) []string {
	var orphans []string
	for _, marker := range s.Markers {
		if marker.Kind != Append && !held(marker.Path) {
			orphans = append(orphans, marker.Path)
		}
	}
	return orphans
}
