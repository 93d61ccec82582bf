package main

// timelineGrowth shows that a commit's cost does not follow the table's age.
var timelineGrowth = []workload{}
