package typetest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"deltasync/internal/testdb"
)

// conversion is a value on its way into a column of another type.
type conversion struct {
	from, value, to, want string
}

const refused = "<refused>"

// conversions are from PostgreSQL, by the destination's dialect.
var conversions = map[string][]conversion{
	ms: append([]conversion{
		{"text", "Müller", "varchar(10) COLLATE SQL_Latin1_General_CP1_CI_AS", "Müller"},
		{"text", "東京", "varchar(10) COLLATE SQL_Latin1_General_CP1_CI_AS", refused},
		{"text", "Łódź", "varchar(10) COLLATE SQL_Latin1_General_CP1_CI_AS", refused},
		{"text", "Łódź", "varchar(10) COLLATE SQL_Latin1_General_CP1250_CI_AS", "Łódź"},
		{"text", strings.Repeat("x", 322), "nvarchar(255)", refused},
		{"text", "😀😀", "nvarchar(3)", refused},
		{"integer", "42", "nvarchar(10)", "42"},
		{"integer", "-1", "tinyint", refused},
		{"integer", "1", "bit", "1"},
		{"integer", "2", "bit", refused},
		{"numeric", "922337203685477.5808", "money", refused},
		{"numeric", "214748.3648", "smallmoney", refused},
		{"bytea", "01", "binary(2)", refused},
		{"bytea", "010203", "varbinary(2)", refused},
		{"uuid", uuids[0], "binary(16)", "00112233445566778899aabbccddeeff"},
		{"text", strings.ToUpper(uuids[0]), "uniqueidentifier", uuids[0]},
		{"timestamp", "1752-12-31 00:00:00", "datetime", refused},
		{"timestamp", "2079-06-07 00:00:00", "smalldatetime", refused},
		{"timestamp", "2026-01-31 02:00:00", "datetimeoffset(6)", "2026-01-31 02:00:00+00:00"},
		{"timestamptz", "2026-01-31 02:00:00+01:00", "datetime2(6)", "2026-01-31 01:00:00"},
		{"text", "2026-01-31T02:00:00+01:00", "datetimeoffset(6)", "2026-01-31 02:00:00+01:00"},
	}, standardConversions...),
	pg: append([]conversion{
		{"text", strings.Repeat("x", 322), "varchar(255)", refused},
		{"text", "😀😀", "varchar(2)", "😀😀"},
		{"text", "t", "boolean", "1"},
		{"integer", "2", "boolean", refused},
		{"boolean", "1", "text", "true"},
		{"numeric", "0.001", "money", refused},
		{"text", "angry", "mood", refused},
		{"text", "{", "jsonb", refused},
		{"text", `{"b":1,"a":2}`, "jsonb", `{"a": 2, "b": 1}`},
		{"text", "24 hours", "interval", "24:00:00"},
		{"bytea", "00112233445566778899aabbccddeeff", "uuid", uuids[0]},
		{"bytea", "0011", "uuid", refused},
		{"text", "{" + uuids[0] + "}", "uuid", uuids[0]},
		{"text", "a" + uuids[0] + "1", "uuid", refused},
		{"timestamp", "2026-01-31 02:00:00", "timestamptz", "2026-01-31 02:00:00+00:00"},
		{"timestamptz", "2026-01-31 02:00:00+01:00", "timestamp", "2026-01-31 01:00:00"},
	}, standardConversions...),
	lite: {
		{"integer", "5", "DECIMAL(10,2)", "5"},
		{"integer", "5", "TEXT", "5"},
		{"integer", "70000", "INT", "70000"},
		{"bigint", "9007199254740993", "REAL", refused},
		{"numeric", wides[0], "NUMERIC", refused},
		{"text", "42", "INTEGER", "42"},
		{"text", "00123", "INTEGER", refused},
	},
}

var standardConversions = []conversion{
	{"integer", "5", "decimal(10,2)", "5.00"},
	{"integer", "70000", "smallint", refused},
	{"numeric", "1.5", "int", refused},
	{"double precision", "1.5", "int", refused},
	{"numeric", "2.00", "int", "2"},
	{"numeric", "1.005", "decimal(10,2)", refused},
	{"numeric", "100000000", "decimal(10,2)", refused},
	{"double precision", "0.1", "decimal(10,2)", "0.10"},
	{"double precision", "0.30000000000000004", "decimal(10,2)", refused},
	{"double precision", "0.1", "real", "0.10000000149011612"},
	{"double precision", "0.123456789", "real", refused},
	{"double precision", "1e39", "real", refused},
	{"integer", "16777217", "real", refused},
	{"boolean", "1", "int", "1"},
	{"text", " 042 ", "int", "42"},
	{"text", "1e3", "int", "1000"},
	{"text", "1,5", "decimal(10,2)", refused},
	{"text", "", "int", refused},
	{"double precision", "-Infinity", "varchar(10)", "-Infinity"},
	{"text", "X1", "char(4)", "X1  "},
	{"text", "abcd ", "varchar(4)", refused},
	{"numeric", "1.50", "varchar(10)", "1.50"},
	{"uuid", uuids[0], "varchar(36)", uuids[0]},
	{"timestamp", "2026-01-31 02:00:00.5", "varchar(30)", "2026-01-31 02:00:00.5"},
	{"text", "2026-01-31", "date", "2026-01-31"},
	{"text", "01/02/2026", "date", refused},
	{"timestamp", "2026-01-31 00:00:00", "date", "2026-01-31"},
	{"timestamp", "2026-01-31 00:00:01", "date", refused},
}

func TestConversionsAreExactOrRefused(t *testing.T) {
	f := newFleet(t)
	f.each(t, func(t *testing.T, to *testdb.DB) {
		t.Run("values", func(t *testing.T) { checkConversions(t, f[pg], to, conversions[to.Dialect]) })
		t.Run("times round as the database's cast", func(t *testing.T) { checkRounding(t, f[lite], to) })
		t.Run("text that only SQLite stores", func(t *testing.T) { checkRawText(t, f[lite], to) })
	})
}

// stage gives each conversion a row, and each pair of types a column.
func stage(t *testing.T, from, to *testdb.DB, list []conversion) (source, destination string, columns []string) {
	t.Helper()
	var pairs []sample
	for _, c := range list {
		i := slices.IndexFunc(pairs, func(s sample) bool { return s.native == c.from && s.natural.of(to) == c.to })
		if i < 0 {
			i, pairs = len(pairs), append(pairs, typed(c.from, everywhere(c.to)))
		}
		columns = append(columns, columnName(i))
	}
	source = wideTable(t, from, pairs, func(s sample) string { return s.native })
	for id, c := range list {
		insert(t, from, source+" (id, "+columns[id]+")", fmt.Sprint(id, ", ", literal(from, c.from, c.value)))
	}
	return source, wideTable(t, to, pairs, func(s sample) string { return s.natural.of(to) }), columns
}

func checkConversions(t *testing.T, from, to *testdb.DB, list []conversion) {
	source, destination, columns := stage(t, from, to, list)
	rejects := runRejecting(t, newJob(from, source, to, destination))
	var cells []cell
	for id, c := range list {
		switch r, rejected := rejects[fmt.Sprint(id)]; {
		case rejected != (c.want == refused):
			t.Errorf("%s %.40q into %s: refusal %q, want %.40q", c.from, c.value, c.to, r.Reason, c.want)
		case rejected:
			expect(t, "the column that refuses "+c.value, r.Column, columns[id])
		default:
			cells = append(cells, cell{id, columns[id], c.to, c.want})
		}
	}
	expectCells(t, to, destination, cells)
	expect(t, "rows", count(t, to, destination), int64(len(cells)))
}

// checkRounding expects each time to equal its own text, cast by the destination.
func checkRounding(t *testing.T, from, to *testdb.DB) {
	slowOnBabelfish(t, to)
	types := each{"datetime smalldatetime datetime2(0) datetime2(3) time(0) time(3) datetimeoffset(3)", "timestamp timestamp(0) timestamp(3) time time(0) timestamptz(3)", "DATETIME(3)"}
	var list []conversion
	for native := range strings.FieldsSeq(types.of(to)) {
		fractions := []string{"29.499", "29.5", "29.998", "29.999", "30.001", "30.002", "30.005", "59.999"}
		if native != "datetime" && native != "smalldatetime" { // their casts refuse more digits
			fractions = append(fractions, "00.0004", "00.0005", "00.0015", "59.9996")
		}
		if to.Dialect != ms {
			fractions = append(fractions, "00.0000005", "00.0000015", "00.1234567", "00.4999996")
		}
		for _, seconds := range fractions {
			for _, day := range []string{"2026-12-31", "1999-12-31"} {
				text := day + " 23:59:" + seconds
				switch {
				case to.Babelfish && day < "2000":
					continue // it rounds those halves down, as PostgreSQL does
				case native == "time" || strings.HasPrefix(native, "time("):
					text = "10:59:" + seconds
				case strings.Contains(native, "tz") || strings.Contains(native, "offset"):
					text += "+02:00"
				}
				list = append(list, conversion{from: "TEXT", value: text, to: native})
			}
		}
	}
	source, destination, columns := stage(t, from, to, list)
	job := newJob(from, source, to, destination)
	run(t, job)
	for id, c := range list {
		cast := "CAST('" + c.value + "' AS " + c.to + ")"
		if to.Dialect == lite {
			cast = "'" + c.value + "'"
		}
		query := fmt.Sprintf("SELECT %s, %s FROM %s WHERE id = %d", each{"", "", "+"}.of(to)+columns[id], cast, destination, id)
		got, want, _ := strings.Cut(strings.Join(to.Strings(t, query), ""), "|")
		if got != want || got == "" {
			t.Errorf("%s into %s: got %q, want %q", c.value, c.to, got, want)
		}
	}
	expect(t, "verify agrees", verify(t, job).Matches(), true)
}

func checkRawText(t *testing.T, from, to *testdb.DB) {
	needsSQLServer(t, to, "NUL characters")
	source := newTable(t, from, "id INTEGER PRIMARY KEY, v TEXT", "1, 'a' || char(0) || 'b'", "2, CAST(x'61ff' AS TEXT)")
	job := newJob(from, source, to, newTable(t, to, "id int, v "+asText.of(to)))
	rejects := runRejecting(t, job)
	arrived := map[string][]string{ms: {"a\x00b"}, lite: {"a\x00b", "a\xff"}}[to.Dialect]
	expectRows(t, to, "SELECT v FROM "+job.Destination.Table+" ORDER BY id", arrived...)
	expect(t, "rejects", len(rejects), 2-len(arrived))
}
