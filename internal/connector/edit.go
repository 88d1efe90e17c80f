package connector

import "deltasync/internal/table"

// Edit is the rows of one set-based update or delete.
type Edit struct {
	// Match are the columns that find stored rows. They compare as those of Keys do.
	Match []table.Column
	// Set are the columns that an update writes. They may repeat those of Match.
	Set []table.Column
	// Rows hold the values of Match, and then those of Set. No two match the same row.
	Rows  table.Rows
	Scope []Constant
}

// Rights says what a job does to its table besides reading it and inserting.
type Rights struct{ Update, Delete bool }

// Names returns all the job's rights on its table, as SQL names them.
func (r Rights) Names() []string {
	names := []string{"SELECT", "INSERT"}
	if r.Update {
		names = append(names, "UPDATE")
	}
	if r.Delete {
		names = append(names, "DELETE")
	}
	return names
}
