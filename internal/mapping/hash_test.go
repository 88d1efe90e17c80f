package mapping

import (
	"encoding/hex"
	"testing"
	"time"

	"deltasync/internal/table"
)

func TestTheHashOfARowNeverChanges(t *testing.T) {
	pairs := &Pairing{To: []table.Column{{Name: "Qty"}, {Name: "id"}, {Name: "Empty"}, {Name: "At"}, {Name: "note"}}, Fills: make([]Fill, 5)}
	hash := pairs.Hasher().Hash(table.Row{
		{Kind: table.Decimal, Bytes: []byte("1.50")}, table.IntValue(-7), {},
		table.TimeValue(table.Timestamp, time.Date(2026, 1, 31, 2, 3, 4, 500, time.UTC)), table.TextValue("é"),
	})
	if got := hex.EncodeToString(hash[:]); got != "5bd6ae5cbd3bcba47e21d29ea0966d6c" {
		t.Errorf("got %s", got)
	}
}
