package mapping

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"

	"deltasync/internal/table"
)

func TestGeneratedUUIDsAscendInTheColumnsOwnOrder(t *testing.T) {
	for _, lastBytesFirst := range []bool{false, true} {
		column := table.Column{Type: table.Type{Kind: table.UUID, LastBytesFirst: lastBytesFirst}}
		var weights []string
		for range 20000 {
			id, err := NextUUID(&column)
			if err != nil || id.Variant() != uuid.RFC4122 {
				t.Fatal(id, err)
			}
			// SQL Server compares the groups of the text form from the last to the first.
			groups := strings.Split(id.String(), "-")
			if lastBytesFirst {
				slices.Reverse(groups)
			}
			weights = append(weights, strings.Join(groups, ""))
		}
		if !slices.IsSorted(weights) {
			t.Errorf("last bytes first is %v: not ascending", lastBytesFirst)
		}
	}
}
