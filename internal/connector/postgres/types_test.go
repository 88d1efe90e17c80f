package postgres

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"deltasync/internal/connector"
	"deltasync/internal/table"
	"deltasync/internal/testdb"
)

var userTypes = []string{
	"CREATE EXTENSION citext", "CREATE TYPE mood AS ENUM ('sad', 'it''s ok')", "CREATE DOMAIN feeling AS mood",
	"CREATE DOMAIN price AS numeric(6,2) CHECK (VALUE > 0)", "CREATE DOMAIN fee AS price", "CREATE TYPE pair AS (a int, b text)",
}

// samples are distinct values of each type, with its limits.
var samples = map[string][]string{
	"boolean":       {"t", "f"},
	"int2":          {"-32768", "32767"},
	"int4":          {"-2147483648", "2147483647"},
	"int8":          {"-9223372036854775808", "9223372036854775807"},
	"oid":           {"0", "4294967295"},
	"float4":        {"0.1", "NaN", "-Infinity", "3.4028235e38", "1e-45"},
	"float8":        {"0.1", "-0", "NaN", "Infinity", "1.7976931348623157e308", "5e-324"},
	"numeric":       {"0.000", "-0.00000001", "10000", "1.50", "123456789.000012340", "NaN", "Infinity", "-Infinity", "1e400", "1e-400"},
	"numeric(9,2)":  {"-9999999.99", "0.01", "0", "NaN"},
	"money":         {"-92233720368547758.08", "92233720368547758.07", "-0.05", "0"},
	"text":          {"", "a\tb\nc\r\\N", `\.`, "東京 😀", strings.Repeat("long", 20000)},
	"varchar(3)":    {"", "äöü", "a "},
	"char(4)":       {"", "ä", "abcd"},
	"name":          {"pg_class", strings.Repeat("n", 63)},
	"citext":        {"MiXed", ""},
	"bytea":         {"", `\x00ff5c`},
	"uuid":          {"00112233-4455-6677-8899-aabbccddeeff"},
	"date":          {"4714-11-24 BC", "0001-12-31 BC", "0099-01-01", "1999-12-31", "5874897-12-31", "infinity", "-infinity"},
	"time":          {"00:00", "23:59:59.999999", "24:00"},
	"timestamp":     {"4714-11-24 00:00 BC", "1969-12-31 23:59:59.000001", "294276-12-31 23:59:59.999999", "infinity", "-infinity"},
	"timestamptz":   {"1800-01-01 12:00+05:45", "2024-03-31 02:30:00.5-08", "infinity"},
	"json":          {`{"a":  1, "a": 2}`},
	"jsonb":         {`{"a": [1, "\t"]}`, "null"},
	"xml":           {"<a>ä</a>", "text<b/>"},
	"int[]":         {"{}", "{{1,NULL},{3,4}}", "[0:1]={1,2}"},
	"text[]":        {`{"a\\b","NULL",NULL}`},
	"inet":          {"10.0.0.1", "::1/64"},
	"cidr":          {"10.0.0.0/8"},
	"interval":      {"-1 year 2 days -00:00:00.000001"},
	"timetz":        {"12:00:00.5+05:45"},
	"tstzrange":     {"[2024-01-01,2024-02-01)", "empty"},
	"bit(3)":        {"101"},
	"varbit(5)":     {"", "01"},
	"point":         {"(0.1,1e300)"},
	`"char"`:        {"x"},
	"mood":          {"sad", "it's ok"},
	"feeling":       {"sad"},
	"fee":           {"12.50"},
	"pair":          {`(1,"a b")`, "(,)"},
	"numeric(2,-3)": {"99000", "0"},
	"numeric(2,5)":  {"0.00099"},
}

// serverSamples leaves out the scales that PostgreSQL 14 does not allow.
func serverSamples(t *testing.T) map[string][]string {
	t.Helper()
	known := maps.Clone(samples)
	if testdb.Postgres(t).Int(t, "SHOW server_version_num") < 150000 {
		delete(known, "numeric(2,-3)")
		delete(known, "numeric(2,5)")
	}
	return known
}

func TestEveryTypeArrivesUnchangedAndIsFoundAgain(t *testing.T) {
	shared := newFixture(t, userTypes...)
	for native, values := range serverSamples(t) {
		t.Run(native, func(t *testing.T) {
			f := &fixture{shared.DB, t, shared.db}
			// A column that the server parses turns the load from binary to text.
			f.Exec(t, "DROP TABLE IF EXISTS a, b", fmt.Sprintf("CREATE TABLE a (v %s, parsed inet)", native),
				"CREATE TABLE b (LIKE a)", "INSERT INTO a VALUES (NULL)")
			for _, v := range values {
				f.Exec(t, "INSERT INTO a VALUES ($v$"+v+"$v$)")
			}
			source, into := f.source("a"), f.destination("b")
			key, want := into.Shape().Columns[:1], f.Strings(t, "SELECT v::text FROM a ORDER BY 1")
			rows := f.read(source, connector.Selection{Columns: source.Shape().Columns})
			for _, row := range rows {
				fitted, err := table.Convert(row[0], &key[0].Type, &key[0].Type, &table.Scratch{})
				f.check(err)
				same(t, "fitted", sorted(table.List{{fitted}}), sorted(table.List{row[:1]}))
			}
			for _, columns := range [][]table.Column{key, into.Shape().Columns} {
				f.Exec(t, "TRUNCATE b")
				f.check(f.insert(into, columns, rows))
				same(t, "stored", f.Strings(t, "SELECT v::text FROM b ORDER BY 1"), want)
			}
			if key[0].Equality != table.Incomparable {
				f.findsEachKey(source, into, key)
			}
		})
	}
}

func (f *fixture) findsEachKey(source connector.Source, into connector.Destination, key []table.Column) {
	rows := f.read(source, connector.Selection{Columns: key})
	keys := connector.Keys{Columns: key, Rows: slices.Concat(rows, rows)}
	same(f.t, "packed", sorted(f.read(source, connector.Selection{Columns: key, KeysOnly: true})), sorted(rows))
	same(f.t, "matched", sorted(f.read(source, connector.Selection{Columns: key, Match: &keys})), sorted(rows))
	found, err := into.Probe(f.t.Context(), keys, nil)
	f.check(err)
	same(f.t, "probed", found, slices.Repeat([]bool{true}, 2*len(rows)))
	equalKeys, err := into.EqualKeys(f.t.Context(), keys)
	f.check(err)
	same(f.t, "equal keys", equalKeys[len(rows):], equalKeys[:len(rows)])
	bounds, err := source.Bounds(f.t.Context(), key[:1], 1)
	f.check(err)
	spanned := f.read(source, connector.Selection{Columns: key, Span: &connector.Span{Column: key[0], Nulls: true}})
	edges := slices.Concat([]table.Value{{}}, slices.Concat(bounds...), []table.Value{{}})
	for i := range len(edges) - 1 {
		span := &connector.Span{Column: key[0], Low: edges[i], High: edges[i+1]}
		spanned = append(spanned, f.read(source, connector.Selection{Columns: key, Span: span, KeysOnly: true})...)
	}
	same(f.t, "spanned", sorted(spanned), sorted(rows))
}

func TestNumbersReadAndWriteAsTheServerPrintsThem(t *testing.T) {
	f := newFixture(t, "SELECT setseed(0.5); CREATE TABLE a AS SELECT round(((random() - 0.5) * 10 ^ (i % 41 - 20))::numeric, i % 23) AS v FROM generate_series(1, 3000) i",
		"CREATE TABLE b (LIKE a)")
	source := f.source("a")
	rows := f.read(source, connector.Selection{Columns: source.Shape().Columns})
	f.check(f.insert(f.destination("b"), source.Shape().Columns, rows))
	for _, name := range []string{"a", "b"} {
		same(t, name, sorted(rows), f.Strings(t, "SELECT v::text FROM "+name+" ORDER BY 1"))
	}
}

func TestTimesRoundAsTheServersOwnCast(t *testing.T) {
	f, random := newFixture(t), rand.New(rand.NewPCG(1, 2))
	fractions := []string{"5", "9999995", "9999999", "0000005", "0000015", "4999995", "0005", "05", "123456789"}
	for range 100 {
		fractions = append(fractions, fmt.Sprintf("%06d5", random.IntN(1e6)))
	}
	for kind, starts := range map[string][]string{
		"time": {"23:59:59"}, "timestamp": {"1969-12-31 23:59:59", "1999-12-31 23:59:59", "2024-01-01 00:00:00"},
	} {
		for scale := range 7 {
			query := fmt.Sprintf("SELECT t, t::%s(%d) AS v FROM unnest('{%s}'::text[]) s, unnest('{%s}'::text[]) f, concat(s, '.', f) t",
				kind, scale, strings.Join(starts, ","), strings.Join(fractions, ","))
			source, err := f.db.Source(t.Context(), connector.From{Query: query})
			f.check(err)
			for _, row := range f.read(source, connector.Selection{Columns: source.Shape().Columns}) {
				got, err := fromText(string(row[0].Bytes), source.Shape().Columns[1])
				if err != nil || got.String() != row[1].String() {
					t.Errorf("%s as %s(%d): got %s, %v; the server gives %s", row[0], kind, scale, got, err, row[1])
				}
			}
		}
	}
}

func TestValuesThatWouldChangeAreRefused(t *testing.T) {
	f := newFixture(t, userTypes...)
	for _, c := range []struct{ native, text, reason string }{
		{"text", "a\x00b", "NUL"},
		{"text", "\xff", "UTF-8"},
		{"varchar(3)", "abc ", "4 characters do not fit character varying(3)"},
		{"char(2)", "äöü", "3 characters"},
		{"name", strings.Repeat("ä", 32), "64 bytes"},
		{"numeric(5,2)", "Infinity", "does not fit"},
		{"numeric", "0." + strings.Repeat("1", 16384), "does not fit"},
		{"money", "92233720368547758.08", "does not fit"},
		{"money", "0.001", "does not fit"},
		{"money", "NaN", "does not fit"},
		{"mood", "glad", "does not fit"},
	} {
		f.Exec(t, "DROP TABLE IF EXISTS a", "CREATE TABLE a (v "+c.native+")")
		_, err := fromText(c.text, f.destination("a").Shape().Columns[0])
		wantError(t, err, connector.Fatal, c.reason)
	}
}

func TestEqualityFollowsTypeAndCollation(t *testing.T) {
	f := newFixture(t, userTypes...)
	for name, locale := range map[string]string{"ci": "und-u-ks-level2", "ai": "@colStrength=primary", "nums": "en-u-kn-true", "de": "de-u-co-phonebk-ks-level1"} {
		f.Exec(t, fmt.Sprintf("CREATE COLLATION %s (provider = icu, locale = '%s', deterministic = false)", name, locale))
	}
	for native, want := range map[string]table.Equality{
		"text": table.Bytewise, `text COLLATE "en-x-icu"`: table.Bytewise, "mood": table.Bytewise, "varchar(5)": table.Bytewise,
		"citext": table.Linguistic, "text COLLATE ci": table.Linguistic, "varchar COLLATE ai": table.Linguistic,
		"text COLLATE nums": table.Opaque, "text COLLATE de": table.Opaque, "jsonb": table.Opaque, "cidr": table.Opaque, "int[]": table.Opaque,
		"json": table.Incomparable, "json[]": table.Incomparable, "xml": table.Incomparable, "point": table.Incomparable,
	} {
		f.Exec(t, "DROP TABLE IF EXISTS a", "CREATE TABLE a (v "+native+")")
		expression, err := f.source("a").Expression(t.Context(), "v -- itself")
		f.check(err)
		same(t, native, []table.Equality{f.destination("a").Shape().Columns[0].Equality, expression.Equality}, []table.Equality{want, want})
	}
}

func TestCitextOffTheSearchPathStillIgnoresCase(t *testing.T) {
	f := newFixture(t, "CREATE SCHEMA far", "CREATE EXTENSION citext SCHEMA far", "CREATE TABLE a (v far.citext, n int)", "INSERT INTO a VALUES ('Ab', 1)")
	for _, index := range []string{"SELECT", "CREATE INDEX ON a (v, n)"} {
		f.Exec(t, index)
		into := f.destination("a")
		for width := 1; width <= 2; width++ {
			keys := connector.Keys{Columns: into.Shape().Columns[:width], Rows: table.List{
				{table.TextValue("aB"), table.IntValue(1)}, {table.TextValue("c"), table.IntValue(1)},
			}}
			found, err := into.Probe(t.Context(), keys, nil)
			f.check(err)
			same(t, "probed", found, []bool{true, false})
			same(t, "matched", sorted(f.read(f.source("a"), connector.Selection{Columns: keys.Columns[:1], Match: &keys})), []string{"Ab"})
		}
	}
}

func TestDesignedColumnsAreDescribedAlikeOnceCreated(t *testing.T) {
	f := newFixture(t, userTypes...)
	var definitions []string
	for native := range serverSamples(t) {
		definitions = append(definitions, fmt.Sprintf("c%d %s", len(definitions), native))
	}
	f.Exec(t, "CREATE TABLE a ("+strings.Join(definitions, ", ")+")")
	columns := slices.Clone(f.source("a").Shape().Columns)
	for i, foreign := range []table.Type{
		{Kind: table.Int, Max: 255}, {Kind: table.Decimal, Precision: 19, Scale: 4}, {Kind: table.Text, Length: 50}, {Kind: table.Any},
		{Kind: table.Instant, Scale: 7}, {Kind: table.Timestamp, Scale: -1}, {Kind: table.Time, Scale: 3}, {Kind: table.Int, Loose: true},
	} {
		columns = append(columns, table.Column{Name: fmt.Sprint("f", i), Type: foreign})
	}
	dialect := f.destination("New.Hist").Dialect()
	for i := range columns {
		var err error
		columns[i], err = dialect.Design(columns[i], false)
		f.check(err)
	}
	f.Exec(t, dialect.CreateTable(columns, []string{"f0"})...)
	for i, got := range f.destination("new.hist").Shape().Columns {
		got.Type.Fit, columns[i].Type.Fit = nil, nil
		if got.Collation = ""; fmt.Sprint(got) != fmt.Sprint(columns[i]) {
			t.Errorf("designed %+v, created %+v", columns[i], got)
		}
	}
}
