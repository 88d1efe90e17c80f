package connectortest

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"deltasync/internal/connector"
	"deltasync/internal/table"
)

// samples are source types of no database in particular, each with values as
// text. A Binary takes the bytes of that text.
var samples = []struct {
	name   string
	source table.Type
	values []string
}{
	{"flag", table.Type{Kind: table.Bool}, []string{"true", "false"}},
	{"tiny", table.Type{Kind: table.Int, Max: math.MaxUint8}, []string{"0", "255"}},
	{"small", table.Type{Kind: table.Int, Min: math.MinInt16, Max: math.MaxInt16}, []string{"-32768", "32767"}},
	{"big", table.Type{Kind: table.Int, Min: math.MinInt64, Max: math.MaxInt64}, []string{"-9223372036854775808", "9223372036854775807", "0"}},
	{"single", table.Type{Kind: table.Float, Precision: 32}, []string{"0.1", "-16777216"}},
	{"wide", table.Type{Kind: table.Float, Precision: 64}, []string{"0.30000000000000004", "-1.7976931348623157e308", "1e-300", "3"}},
	{"price", table.Type{Kind: table.Decimal, Precision: 10, Scale: 2}, []string{"5", "-0.01", "99999999.99"}},
	{"cash", table.Type{Kind: table.Decimal, Precision: 19, Scale: 4}, []string{"922337203685477.5807", "0"}},
	{"precise", table.Type{Kind: table.Decimal, Precision: 32, Scale: 16}, []string{"1234567890123456.1234567890123456", "-0.0000000000000001"}},
	{"code", table.Type{Kind: table.Text, Length: 10}, []string{"", "00123", "Müller", "東京🙂", " it's\t\"\\\n"}},
	{"essay", table.Type{Kind: table.Text}, []string{strings.Repeat("long é ", 20000) + ".", "NULL", ""}},
	{"digest", table.Type{Kind: table.Binary, Length: 8}, []string{"", "\x01", "\xff\x00\x01"}},
	{"image", table.Type{Kind: table.Binary}, []string{strings.Repeat("\x00\xfe", 50000), ""}},
	{"guid", table.Type{Kind: table.UUID}, []string{"00112233-4455-6677-8899-aabbccddeeff", "00000000-0000-0000-0000-000000000000"}},
	{"born", table.Type{Kind: table.Date}, []string{"0001-01-01", "9999-12-31", "1969-12-31"}},
	{"clock", table.Type{Kind: table.Time, Scale: 6}, []string{"00:00:00", "23:59:59.999999"}},
	{"stamp", table.Type{Kind: table.Timestamp, Scale: 6}, []string{"1753-01-01 00:00:00", "2026-03-29 02:30:00.000001"}},
	{"milli", table.Type{Kind: table.Timestamp, Scale: 3}, []string{"2026-01-31 10:00:00.003"}},
	{"moment", table.Type{Kind: table.Instant, Scale: 6}, []string{"2026-01-31 02:00:00.123456+05:30", "1969-12-31 23:59:59Z"}},
}

// create makes a table as a job with create would, and checks that it is
// described as it was designed.
func (s *suite) create(name string, sources []table.Column, key ...string) connector.Destination {
	s.Helper()
	absent := s.destination(name)
	designed := make([]table.Column, len(sources))
	for i, source := range sources {
		var err error
		designed[i], err = absent.Dialect().Design(source, slices.Contains(key, source.Name))
		s.must(err)
	}
	s.apply(absent, absent.Dialect().CreateTable(designed, key)...)
	created := s.destination(name)
	if before, after := absent.Shape().Name, created.Shape().Name; before != after {
		s.Errorf("%s is named %s once created", before, after)
	}
	equal(s, "columns once created", traits(created.Shape().Columns), traits(designed))
	return created
}

func traits(columns []table.Column) []string {
	shown := make([]string, len(columns))
	for i, c := range columns {
		t := c.Type
		shown[i] = fmt.Sprintln(c.Name, t.Kind, t.Min, t.Max, t.Precision, t.Scale, t.Length, c.Equality, c.PadSpace, c.NotNull)
	}
	return shown
}

// canonical shows a value so that two spellings of it are the same.
func canonical(v table.Value) string {
	v.Offset = 0
	return line(table.Row{table.Canonical(v, false)})
}

func (s *suite) everyKind() {
	for _, sample := range samples {
		s.run(sample.name, func(s *suite) {
			// A value without a limit cannot be indexed everywhere.
			unlimited := (sample.source.Kind == table.Text || sample.source.Kind == table.Binary) && sample.source.Length == 0
			key := "v"
			if unlimited {
				key = "id"
			}
			name := "kind_" + sample.name
			destination := s.create(name, []table.Column{
				{Name: "id", Type: table.Type{Kind: table.Int, Max: math.MaxInt32}, NotNull: true},
				{Name: "v", Type: sample.source},
			}, key)
			columns := destination.Shape().Columns
			want, rows := []string{"NULL"}, table.List{{table.IntValue(0), {}}}
			for i, text := range sample.values {
				v := table.Value{Kind: table.Binary, Bytes: []byte(text)}
				if sample.source.Kind != table.Binary {
					v = s.convert(table.TextValue(text), table.Type{Kind: table.Text}, sample.source)
				}
				want = append(want, canonical(v))
				rows = append(rows, table.Row{table.IntValue(int64(i + 1)), s.convert(v, sample.source, columns[1].Type)})
			}
			s.insert(destination, columns, rows)

			source := s.table(name)
			for _, keysOnly := range []bool{false, true} {
				var got []string
				for _, row := range s.read(source, connector.Selection{Columns: source.Shape().Columns[1:], KeysOnly: keysOnly}) {
					got = append(got, canonical(s.convert(row[0], columns[1].Type, sample.source)))
				}
				s.sameRows("values read back", got, want...)
			}
			if !unlimited {
				s.worksAsKey(source, destination, rows)
			}
		})
	}
}

// worksAsKey checks the second column of rows, which the table holds, in every
// call that takes or gives a key.
func (s *suite) worksAsKey(source connector.Source, destination connector.Destination, rows table.List) {
	s.Helper()
	key := table.Key(destination.Shape().Columns[1:])
	encode := func(rows table.List) (encoded []string) {
		for _, row := range rows {
			encoded = append(encoded, string(key.Append(nil, row)))
		}
		return encoded
	}
	var written table.List
	var first []int
	for i, row := range rows {
		written, first = append(written, row[1:]), append(first, i)
	}
	s.sameRows("scanned keys", encode(s.scan(destination, key, nil, true)), encode(written)...)
	s.probes(destination, connector.Keys{Columns: key, Rows: written}, nil, slices.Repeat([]bool{true}, len(rows))...)
	s.equalKeys(destination, connector.Keys{Columns: key, Rows: slices.Concat(written, written)}, slices.Concat(first, first)...)

	columns, ids := source.Shape().Columns[1:], numbered(len(rows), "%d")
	s.matches(source, connector.Keys{Columns: columns, Rows: s.read(source, connector.Selection{Columns: columns, KeysOnly: true})}, ids...)
	s.sameRows("rows in all spans", slices.Concat(s.parts(source, "v", 1)...), ids...)
}

func (s *suite) createdKeys() {
	text := table.Type{Kind: table.Text}
	columns := []table.Column{{Name: "it's", Type: text, NotNull: true}, {Name: "Maybe So", Type: text, HasDefault: true, Identity: true}}
	for name, key := range map[string][]string{"«Created a.b»": {"it's"}, "created_nullable": {"it's", "Maybe So"}} {
		destination := s.create(name, columns, key...)
		indexes := destination.Shape().Indexes
		if len(indexes) != 1 || !slices.Equal(indexes[0].Columns, key) || !indexes[0].Seekable || indexes[0].Unique != (len(key) == 1) {
			s.Errorf("the key %q has the indexes %+v", key, indexes)
		}
		created := destination.Shape().Columns
		distinct := []string{"abc|NULL", "ABC|NULL", "ábc|NULL"}
		s.insert(destination, created, s.rows(created, distinct...))
		s.equalKeys(destination, s.keys(created, distinct...), 0, 1, 2)

		added, err := destination.Dialect().Design(table.Column{Name: "select", Type: text, NotNull: true}, false)
		s.must(err)
		s.apply(destination, destination.Dialect().AddColumn(added))
		s.sameRows("with the added column", s.readAll(s.table(name), "it's", "select"), distinct...)
	}
}
