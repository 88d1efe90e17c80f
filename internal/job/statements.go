package job

import "strings"

// Statement is SQL that runs Before or After a job's copy. Set exactly one field: it
// names the database.
type Statement struct {
	Source, Destination string
}

// HasStatements reports whether the job has SQL to run around its copy.
func (j Job) HasStatements() bool { return len(j.Before)+len(j.After) > 0 }

func (j Job) checkStatements(m *Mistakes, setting string, statements []Statement) {
	for i, s := range statements {
		switch onSource := strings.TrimSpace(s.Source) != ""; {
		case onSource == (strings.TrimSpace(s.Destination) != ""):
			m.Add("%s, statement %d: set exactly one of source and destination", setting, i+1)
		case onSource && j.Source.File != "":
			m.Add("%s, statement %d: source.file is no database; run the statement on the destination", setting, i+1)
		}
	}
}
