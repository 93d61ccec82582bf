package main

// readGrowth shows that a read's cost follows what it asks for.
var readGrowth = []workload{}
