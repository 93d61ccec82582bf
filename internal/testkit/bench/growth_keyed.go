package main

// keyedGrowth shows that a write's cost follows its rows.
var keyedGrowth = []workload{}
