package connector

import "deltasync/internal/table"

// Masking is a Source or a Destination whose database can show a login a mask in
// place of a column's values. Its reads of such a column fail.
type Masking interface {
	// CheckUnmasked returns that Invalid error beforehand. It makes no round trip.
	CheckUnmasked(columns []table.Column) error
}
