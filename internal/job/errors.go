package job

import (
	"fmt"
	"strings"

	"deltasync/internal/connector"
)

// Error lists the mistakes in a job. Nothing was written.
type Error struct {
	Job string
	// Mistakes are one line each, with the remedy.
	Mistakes []string
}

func (e *Error) Error() string {
	prefix := "job " + e.Job + ": "
	return prefix + strings.Join(e.Mistakes, "\n"+prefix)
}

// Mistakes collects what is wrong with a job, so that all is reported at once.
type Mistakes []string

func (m *Mistakes) Add(format string, args ...any) { *m = append(*m, fmt.Sprintf(format, args...)) }

// Note adds err if it is the job's fault, and returns it otherwise.
func (m *Mistakes) Note(setting string, err error) error {
	if err == nil {
		return nil
	}
	if connector.ClassOf(err) != connector.Invalid {
		return fmt.Errorf("%s: %w", strings.Split(setting, ".")[0], err)
	}
	m.Add("%s: %v", setting, err)
	return nil
}

func (m Mistakes) Err(job string) error {
	if len(m) == 0 {
		return nil
	}
	return &Error{Job: job, Mistakes: m}
}
