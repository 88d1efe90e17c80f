package jobfile_test

import (
	"path/filepath"
	"testing"

	"deltasync/internal/jobfile"
	"deltasync/sync"
)

func TestEveryLookupSettingReachesTheJob(t *testing.T) {
	file, err := jobfile.Load(filepath.Join("testdata", "lookups.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	reference, err := filepath.Abs(filepath.Join("testdata", "ref.db"))
	if err != nil {
		t.Fatal(err)
	}
	expect(t, *file.Jobs[0].Destinations[0].Map["ProductKey"].Lookup, sync.Lookup{
		URL: "sqlite:" + reference, Table: "DimProduct", Where: "Active = 1", Take: "ProductKey",
		Match: map[string]sync.Mapping{
			"Code": {Column: "ProductCode"}, "Size": {SQL: "upper(Size)"}, "Plant": {Value: new("007")},
			"BrandKey": {Lookup: &sync.Lookup{
				Query: "select * from Brand", Match: map[string]sync.Mapping{"Name": {Column: "Brand"}}, Take: "Id", Missing: sync.ValueOnMissing,
			}},
		},
		Between: sync.Between{Column: "SoldAt", From: "ValidFrom", To: "ValidTo"},
		Missing: sync.ValueOnMissing, Value: new("-1"), Multiple: sync.TakeFirst,
	})
}

func TestALookupInAFlag(t *testing.T) {
	mapping, err := jobfile.ParseMapping("{lookup: {url: 'sqlite:r.db', table: R, match: {A: B}, take: C, missing: skip}}")
	expect(t, err, nil)
	expect(t, *mapping.Lookup, sync.Lookup{
		URL: "sqlite:r.db", Table: "R", Match: map[string]sync.Mapping{"A": {Column: "B"}}, Take: "C", Missing: sync.SkipMissing,
	})
}

func TestMistakesInALookup(t *testing.T) {
	const whole = "table: R, match: {A: B}, take: C, "
	for inside, want := range map[string]string{
		"match: {A: B}, take: C":                         "destination.map.K.lookup has no table",
		"table: R, take: C":                              "destination.map.K.lookup has no match",
		"table: R, match: {A: B}":                        "destination.map.K.lookup has no take",
		"table: R, match: {}, take: C":                   "lookup.match is empty",
		"table: R, match: A, take: C":                    "lookup.match must hold settings",
		"table: R, match: {A: {generate: now}}, take: C": "lookup.match.A.generate; here you can use lookup, sql or value",
		whole + "query: Q":                               "lookup has both table and query",
		whole + "between: {column: D, from: F}":          "lookup.between has no to",
		whole + "missing: -1":                            "lookup.missing takes a stand-in as {value: -1}, and otherwise must be fail, reject, skip or insert",
		whole + "missing: {}":                            "lookup.missing is empty",
		whole + "missing: {valeu: 1}":                    "did you mean value?",
		whole + "multiple: frist":                        "lookup.multiple must be fail or first; did you mean first?",
	} {
		t.Run(inside, func(t *testing.T) { expectOneMistake(t, oneJob+"      map: {K: {lookup: {"+inside+"}}}\n", want) })
	}
	expectOneMistake(t, oneJob+"      map: {K: {lookup: R}}\n", "7: destination.map.K.lookup must hold settings")
}
