package main

// crowdGrowth shows what waiting for other writers costs.
var crowdGrowth = []workload{}
