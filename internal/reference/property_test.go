package reference

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"deltasync/internal/connector"
	"deltasync/internal/testdb"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of the property test")
	cases     = flag.Uint64("cases", 30, "how many cases the property test runs on each database")
)

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// part is a column to match on: its type in src and in dim, and a random literal for it.
type part struct {
	source, reference string
	literal           func(r *rand.Rand) string
}

func parts(t *testing.T, db *testdb.DB) []part {
	number := func(r *rand.Rand) string { return fmt.Sprint(r.IntN(12) - 2) }
	fraction := func(r *rand.Rand) string { return number(r) + pick(r, "", "", ".00", ".5") }
	text := func(stems ...string) func(*rand.Rand) string {
		return func(r *rand.Rand) string {
			prefix := map[string]string{"sqlserver": "N"}[db.Dialect]
			return fmt.Sprintf("%s'%s%d%s'", prefix, pick(r, stems...), r.IntN(4), pick(r, "", "", "", " "))
		}
	}
	all := []part{{"int", "bigint", number}, {"int", "decimal(10,2)", number}, {"decimal(8,2)", "decimal(10,4)", fraction}}
	collated := []string{"text", "text COLLATE NOCASE", "text COLLATE RTRIM"}
	switch db.Dialect {
	case "postgres":
		db.Exec(t, "CREATE COLLATION ci (provider = icu, locale = 'und-u-ks-level2', deterministic = false)",
			"CREATE COLLATION digits (provider = icu, locale = 'und-u-kn-ks-level1', deterministic = false)")
		collated = []string{"text", "char(6)", "text COLLATE ci", "text COLLATE digits"}
	case "sqlserver":
		collated = []string{"nvarchar(9) COLLATE Latin1_General_BIN2", "nvarchar(9) COLLATE Latin1_General_CI_AS", "nvarchar(9) COLLATE Latin1_General_CI_AI"}
	}
	for _, kind := range collated {
		all = append(all, part{kind, kind, text("ab", "AB", "a b", "é", "É", "e", "ß", "ss", "", "0")}, part{kind, kind, text("ab", "Ab", "ա", "Ա", "a\u00adb")})
	}
	return all
}

func TestAnyMemoryAndCollationGiveWhatTheDatabasesJoinSays(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db *testdb.DB) {
		x, all, count := newScene(t, db), parts(t, db), *cases
		if db.Babelfish {
			count = count/5 + 1 // it is slow to make tables
		}
		for seed := *firstSeed; seed < *firstSeed+count; seed++ {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { x.randomCase(t, all, rand.New(rand.NewPCG(seed, 0))) })
		}
	})
}

func (x *scene) randomCase(t *testing.T, all []part, r *rand.Rand) {
	chosen := []part{pick(r, all...), pick(r, all...)}[:pick(r, 0, 1, 1, 1, 1, 2, 2)]
	names, on := []string{"a", "b"}[:len(chosen)], []string{"1 = 1"}
	srcColumns, dimColumns := "id int, d date", "sk int, since date, till date"
	for i, p := range chosen {
		srcColumns, dimColumns = srcColumns+", "+names[i]+" "+p.source, dimColumns+", "+names[i]+" "+p.reference
		on = append(on, fmt.Sprintf("(dim.%[1]s = src.%[1]s OR dim.%[1]s IS NULL AND src.%[1]s IS NULL)", names[i]))
	}
	matchNulls := len(names) == 0 || r.IntN(2) == 0
	if !matchNulls {
		on = append(on, "(src."+strings.Join(names, " IS NOT NULL OR src.")+" IS NOT NULL)")
	}
	var between []string
	if len(chosen) == 0 || r.IntN(3) == 0 {
		between, on = []string{"since", "till"}, append(on, "(since IS NULL OR since <= d) AND (till IS NULL OR d < till)")
	}
	rows := func(count, dates int) (rows []string) {
		for _, id := range r.Perm(count) {
			cells := []string{fmt.Sprint(id)}
			for range dates {
				cells = append(cells, fmt.Sprintf("'2024-01-0%d'", 1+r.IntN(9)))
			}
			for _, p := range chosen {
				cells = append(cells, p.literal(r))
			}
			if i := 1 + r.IntN(3*len(cells)); i < len(cells) {
				cells[i] = "NULL"
			}
			rows = append(rows, strings.Join(cells, ", "))
		}
		return rows
	}
	src, dim := x.fill(t, "src", srcColumns, rows(80, 1)), x.fill(t, "dim", dimColumns, rows(pick(r, 0, 6, 25, 150), 2))
	if r.IntN(2) == 0 {
		dim.Source = must(x.conn.Source(t.Context(), connector.From{Query: "SELECT * FROM dim", Where: "sk >= 0"}))
	}
	want := x.Strings(t, "SELECT id, MIN(sk), CASE WHEN COUNT(sk) > 1 THEN '!' ELSE CAST(MIN(sk) AS varchar(9)) END FROM src LEFT JOIN dim ON "+
		strings.Join(on, " AND ")+" GROUP BY id")
	slices.Sort(want)

	for _, memory := range []int64{0, 4 << 10, 8 << 20} {
		s := newSet(t, memory)
		first, only := x.byName(s, src, dim, between, names...), x.byName(s, src, dim, between, names...)
		first.First, first.MatchNulls = true, matchNulls
		only.MatchNulls = matchNulls
		columns := append(src.columns(), s.Add(first), s.Add(only))
		if survey := must(first.Table.Survey(t.Context())); memory > 1<<20 && !survey.Fits {
			t.Error("the reference did not fit")
		}
		// The second read meets what the first remembered.
		for range 2 {
			wantRows(t, slices.Sorted(slices.Values(readAll(t, s, src, columns...))), want)
		}
	}
}
