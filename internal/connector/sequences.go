package connector

import "deltasync/internal/table"

// Sequenced is a Destination whose identity columns do not notice the values that
// they are given. Its Tx.Commit moves their sequences past those values.
type Sequenced interface {
	// StuckSequences returns the statements that move the sequences of these
	// columns which this login may not.
	StuckSequences(columns []table.Column) []string
}
