package flatfile_test

import (
	"path/filepath"
	"strings"
	"testing"

	"deltasync/internal/connector"
	"deltasync/internal/table"
)

const untidy = `id;amt;qty;code;n;ok;access;day;End;long
1;012,50;5;00123;7;yes;-1;2026-01-31;01;12345678901234567890
2;100,75;100;123;n/a;No;0;soon;2;12345678901234567891
3;1,5;05;45000;10;Y;0;2025-01-31;3;1
`

// outcomes reads untidy, and gives the results of sql, with ! for a cell error.
func outcomes(t *testing.T, s settings, where, sql string) (string, error) {
	s.Path, s.DecimalSeparator = filepath.Join(write(t, "f.csv", untidy), "f.csv"), ","
	files, err := open(t, s, where)
	if err != nil {
		return "", err
	}
	var got []string
	err = files.Read(t.Context(), connector.Selection{Columns: []table.Column{expression(t, files, sql)}}, func(row table.Row) error {
		if got = append(got, row[0].String()); row[0].Kind == table.Faulty {
			got[len(got)-1] = "!"
		}
		return nil
	})
	return strings.Join(got, " "), err
}

func TestSQLGetsACellAsWhatItUsesItFor(t *testing.T) {
	for sql, want := range map[string]string{
		"amt*2": "25 201.5 3", "round(amt, 1)": "12.5 100.8 1.5", "trim(amt) * 2": "25 201.5 3", "coalesce(amt, 0)": "12.5 100.75 1.5",
		"CAST(amt AS NUMERIC)": "12.5 100.75 1.5", "2 * CASE WHEN ok THEN amt END": "25 NULL 3", "iif(ok, (qty), 0)": "5 0 5",
		"substr(code,1,2)": `"00" "12" "45"`, "code || 'x'": `"00123x" "123x" "45000x"`, "length(code) + code": "128 126 45005",
		"coalesce(code, 'none')": `"00123" "123" "45000"`, "substr(code, qty)": `"3" "" "0"`, "CASE code WHEN '00123' THEN End + 1 END": "2 NULL NULL",
		"n*2": "14 ! 20", "n": "7 ! 10", "upper(n)": `"7" "N/A" "10"`, "day + 1": "! ! !", "ok + 0": "1 0 1", "lower(ok)": `"yes" "no" "y"`,
		"CAST(ok AS BOOLEAN)": "1 0 1",
	} {
		if got, err := outcomes(t, settings{}, "", sql); err != nil || got != want {
			t.Errorf("%s: got %s, %v; want %s", sql, got, err, want)
		}
	}
}

func TestAFilterKeepsOrRefusesButNeverMisjudges(t *testing.T) {
	for where, want := range map[string]string{
		"qty > 9": "2", "9 < qty": "2", "qty = 5": "1 3", "qty NOT BETWEEN -1 AND 9": "2", "6 BETWEEN 1 AND qty": "2", "qty IN (5, 6)": "1 3", "qty > id * 3": "1 2",
		"code = '00123'": "1", "'123' = code": "2", "code NOT IN ('00123', '9')": "2 3", "code LIKE '0%'": "1", "code NOT LIKE '0%'": "2 3", "code = 123": "1 2",
		"code BETWEEN '00100' AND '00200'": "1", "code IS NOT NULL AND n NOTNULL": "1 2 3", "code COLLATE NOCASE = '00123'": "1",
		"n > 9": "! 3", "n > '9'": "! 3", "n <> 'n/a'": "1 3", "n = '10'": "3", "n IN ('10', '007')": "3", "day > '2026'": "1 !", "day = 'soon'": "2",
		"ok = 1": "1 3", "ok = '1'": "1 3", "ok": "1 3", "NOT (ok)": "2", "ok IS NOT TRUE": "2", "ok = 'Y'": "3", "access = TRUE": "1", "access < 0": "1",
		"long = 12345678901234567890": "! !", "long = '12345678901234567890'": "1",
	} {
		if got, err := outcomes(t, settings{}, where, "id"); err != nil || got != want {
			t.Errorf("%s: got %s, %v; want %s", where, got, err, want)
		}
	}
	if got, err := outcomes(t, settings{NullValues: []string{"n/a"}}, "n > 9", "id"); err != nil || got != "3" {
		t.Errorf("with null_values: got %s, %v", got, err)
	}
}

func TestSQLThatLeavesACellsMeaningOpenIsRefused(t *testing.T) {
	const padded = `f.csv: line 4: column qty: the value *CAST([qty] AS NUMERIC) or CAST([qty] AS TEXT)`
	for where, want := range map[string]string{
		"qty > id": padded, "qty > '9'": padded, "(SELECT qty) > 9": padded, "ok = id": `line 2: column ok: the value *CAST([ok] AS BOOLEAN)`,
	} {
		_, err := outcomes(t, settings{}, where, "id")
		wantInvalid(t, err, want)
	}
}

func TestARowThatAFilterRefusesKeepsItsCells(t *testing.T) {
	files, err := open(t, settings{Path: filepath.Join(write(t, "f.csv", "id,n\n7,n/a\n"), "f.csv")}, "n > 9")
	if err != nil {
		t.Fatal(err)
	}
	var got []table.CellError
	err = files.Read(t.Context(), connector.Selection{Columns: files.Shape().Columns}, func(row table.Row) error {
		got = append(got, row[0].CellError(), row[1].CellError())
		return nil
	})
	if err != nil || len(got) != 2 || got[0].Text != "7" || got[1].Text != "n/a" || !like(got[0].Reason, `f.csv: line 2, cell 2: *reads n, *"n/a"*source.null_values*`) {
		t.Errorf("got %#v, %v", got, err)
	}
}
