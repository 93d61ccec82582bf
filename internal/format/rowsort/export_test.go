package rowsort

const FanIn = fanIn

func (s *Sorter) Runs() int { return len(s.runs) }
