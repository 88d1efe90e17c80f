package jobfile

import (
	"slices"

	"deltasync/sync"
)

// Ancestors returns the jobs that one needs, directly or through others. Jobs come as
// from InOrder, and keep that order.
func Ancestors(jobs []Job, of Job) (ancestors []sync.Job) {
	wanted := slices.Clone(of.Needs)
	for _, job := range slices.Backward(jobs) {
		if slices.Contains(wanted, job.Name) {
			ancestors, wanted = append(ancestors, job.Job), append(wanted, job.Needs...)
		}
	}
	slices.Reverse(ancestors)
	return ancestors
}
