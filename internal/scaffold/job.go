package scaffold

import (
	"fmt"

	"deltasync/internal/table"
	"deltasync/sync"
)

// job is a job in the making.
type job struct {
	sync.Job
	from, to *table.Shape
	// table is the source's name, without its schema.
	table string
	// fills gives the source column of each destination column that has one.
	fills    map[string]string
	comments map[spot][]string
	// needs are the jobs of its table's parents.
	needs []*job
	// notes are for standard error.
	notes []string
	// unfinished says that a run would refuse the job as it stands.
	unfinished bool
}

// spot is the setting that a comment stands above.
type spot uint8

const (
	atJob spot = iota
	atTable
	atKey
	atMap
	atChanges
)

const todoMark = "TODO"

func (j *job) exists() bool { return len(j.to.Columns) > 0 }

func (j *job) comment(at spot, format string, args ...any) {
	j.comments[at] = append(j.comments[at], fmt.Sprintf(format, args...))
}

// todo is a comment on something that the user must settle before a run.
func (j *job) todo(at spot, format string, args ...any) {
	j.unfinished = true
	j.comment(at, todoMark+": "+format, args...)
}
