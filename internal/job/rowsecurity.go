package job

import (
	"cmp"

	"deltasync/internal/table"
)

// RowSecurity says what happens when row-level security may hide rows of a source
// or a reference from its login.
type RowSecurity string

// The ways to treat row-level security.
const (
	FailOnRowSecurity RowSecurity = "fail"
	// AcceptRowSecurity reads only the rows that the policies show.
	AcceptRowSecurity RowSecurity = "accept"
)

// Check judges what a section of the job reads, such as source.
func (r RowSecurity) Check(section string, shape *table.Shape, m *Mistakes) {
	setting := section + ".row_security"
	if OneOf(m, setting, cmp.Or(r, FailOnRowSecurity), FailOnRowSecurity, AcceptRowSecurity) && shape.RowSecurity && r != AcceptRowSecurity {
		m.Add("%s: row-level security may hide rows of %s from this login; use a login that sees all rows, or set %s: accept to read only those that it sees",
			section, cmp.Or(shape.Name, "the query"), setting)
	}
}
