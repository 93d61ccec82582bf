package main

// memoryWorkloads are inputs and tables that could take more than --memory.
var memoryWorkloads = []workload{}
