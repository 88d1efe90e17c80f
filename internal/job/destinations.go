package job

import (
	"slices"
	"strings"
)

// Split returns one job for each destination, as Status, Verify, Doctor, Check and
// Run take them. Each has an equal share of the Memory.
func (j Job) Split() []Job {
	if len(j.Destinations) == 0 || j.Destination.Table != "" {
		return []Job{j}
	}
	jobs := make([]Job, len(j.Destinations))
	for i, destination := range j.Destinations {
		jobs[i] = j
		jobs[i].Destination, jobs[i].Destinations, jobs[i].siblings, jobs[i].position = destination, nil, j.Destinations, i
		if memory := j.WithDefaults().Memory; memory >= leastMemory {
			jobs[i].Memory = max(memory/int64(len(jobs)), leastMemory)
		}
	}
	return jobs
}

// mostDestinations is the bits in a shared read's set of receivers.
const mostDestinations = 64

func (j Job) checkDestinations(m *Mistakes) {
	switch {
	case len(j.Destinations) > 0 && j.Destination.Table != "":
		m.Add("set one of destination and destinations")
	case len(j.Destinations) > 0:
		m.Add("destinations: call RunAll, or take the jobs that Split returns")
	case len(j.siblings) > mostDestinations:
		m.Add("destinations: %d are over the limit of %d; split the job", len(j.siblings), mostDestinations)
	}
	if slices.ContainsFunc(j.siblings[:j.position], func(other Destination) bool {
		return other.URL == j.Destination.URL && strings.EqualFold(other.Table, j.Destination.Table)
	}) {
		m.Add("an earlier destination has the same table; fill it from a second job")
	}
}

// Siblings returns the Destinations of the job that j was split from, if it was.
func Siblings(j Job) []Destination { return j.siblings }

// Position returns the place of j's destination among its Siblings.
func Position(j Job) int { return j.position }
