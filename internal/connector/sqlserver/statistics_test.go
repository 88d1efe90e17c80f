package sqlserver

import (
	"testing"

	"deltasync/internal/connector"
)

func TestAPolicyIsNoticedByALoginThatMayOnlySelect(t *testing.T) {
	const show = "DBCC SHOW_STATISTICS (N'[dbo].[Item]', N'PK')"
	m := imitate(t)
	m.on("N'Item'", resultOf([]any{itemID, ""}))
	m.on("sys.stats_columns", resultOf([]any{"dbo", "Item", "PK"}))
	equal(t, m.item().Shape().RowSecurity, false)
	equal(t, len(m.got(show)), 0)

	m.on("'VIEW DEFINITION'", resultOf([]any{1}))
	equal(t, m.item().Shape().RowSecurity, false)
	equal(t, len(m.got(show)), 1)
	m.on(show, errorOf(2767, "Could not locate statistics"))
	equal(t, m.item().Shape().RowSecurity, false)

	for _, denied := range []uint32{229, 2557} {
		m.on(show, errorOf(denied, "Permission was denied"))
		equal(t, m.item().Shape().RowSecurity, true)
	}
	equal(t, m.open().source(t, connector.From{Query: "SELECT Id FROM Item"}).Shape().RowSecurity, true)
	src := m.open().source(t, connector.From{Query: "SELECT 1 AS Id"})
	equal(t, src.Shape().RowSecurity, false)
	must(src.Expression(t.Context(), "(SELECT MAX(Id) FROM Item)"))(t)
	equal(t, src.Shape().RowSecurity, true)
	_, err := m.open().db.Destination(t.Context(), connector.Into{Table: "Item"})
	wantError(t, err, connector.Invalid, "GRANT VIEW DEFINITION TO [etl]")
}
