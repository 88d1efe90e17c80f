package main

import (
	"cmp"
	"math"
	"os"
	"runtime/debug"
	"slices"

	"deltasync/sync"
)

// heapFloor counts as heap in use, but is never touched and so takes no memory. Without it
// a small heap is collected all the time, since SQL Server's driver allocates for each value.
var heapFloor = make([]byte, 16<<20)

// limitMemory has the garbage collector work to the budgets of this many jobs at
// once, where it would otherwise let the heap grow to twice what is in use.
func limitMemory(atOnce int, jobs ...sync.Job) {
	const defaultBudget, margin = 512 << 20, 48 << 20
	// Rows and keys are held in blocks without pointers, so collecting sooner costs little.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	var budgets []int64
	for _, job := range jobs {
		budgets = append(budgets, cmp.Or(job.Memory, defaultBudget))
	}
	slices.Sort(budgets)
	limit := int64(margin + len(heapFloor))
	for _, budget := range budgets[max(len(budgets)-atOnce, 0):] {
		limit += min(budget, math.MaxInt64-limit)
	}
	debug.SetMemoryLimit(limit)
}
