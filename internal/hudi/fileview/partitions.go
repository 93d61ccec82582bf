package fileview

import "slices"

// ByPartition cuts slices that are ordered by partition into those of each partition. The parts share their memory.
func ByPartition(all []Slice) (parts [][]Slice) {
	for len(all) > 0 {
		n := slices.IndexFunc(all, func(s Slice) bool { return s.Partition != all[0].Partition })
		if n < 0 {
			n = len(all)
		}
		parts, all = append(parts, all[:n:n]), all[n:]
	}
	return parts
}
