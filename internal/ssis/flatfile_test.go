package ssis_test

import (
	"strings"
	"testing"

	x "deltasync/internal/ssis/ssistest"
)

func TestAFlatFileConnectionBecomesTheSettingsOfAFile(t *testing.T) {
	// with changes pairs of texts in a connection to a file with semicolons.
	with := func(changes ...string) imported {
		connection := strings.NewReplacer(changes...).Replace(string(x.FlatFile("In", "in.txt", []string{"Id", "Code", "Name"})))
		return convert(t, x.Raw(connection), x.Flow("Load", func(s x.Stream) {
			s.Source("Microsoft.FlatFileSource", "In", nil, "Id str 50", "Name str 50").Into("To", "T", "Id Name")
		}))
	}
	const header, semicolon, lineEnd = ` DTS:ColumnNamesInFirstDataRow="True"`, `DTS:ColumnDelimiter="_x003B_"`, "_x000D__x000A_"
	with(header, "", "_x003B_", "+|", lineEnd, "_x0026_|_x000A_", "_x0022_", "_x003C_none_x003E_", "1252", "850").
		runs(`delimiter: '+|' row_terminator: '&|\n' quote: none encoding: cp850 columns: [Id, Code, Name]`)
	with("_x003B_", "_x0009_", "_x0022_", "~").runs(`delimiter: tab quote: '~' encoding`)
	with("Delimited", "RaggedRight", "_x0022_", "", semicolon, `DTS:ColumnWidth="8"`).runs("widths: [8, 8, 0] encoding", "!row_terminator").says("spaces that pad")
	with("Delimited", "FixedWidth", "_x0022_", "", "DTS:ColumnDelimiter=", `DTS:ColumnWidth="5" DTS:ColumnDelimiter=`).runs("row_terminator: none widths: [5, 5, 5]")

	with(lineEnd, "|").holds("header rows end otherwise")
	with("_x0022_", "~~").holds("text qualifier")
	with("1252", "12345").holds("code page 12345")
	with("Delimited", "RaggedRight", "_x0022_", "", semicolon, `DTS:ColumnWidth="8"`, "1252", "932").holds("counts characters")
}
