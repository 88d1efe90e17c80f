package sqlserver

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	mssql "github.com/microsoft/go-mssqldb"

	"deltasync/internal/connector"
	"deltasync/internal/connector/sqlserver/sqltype"
	"deltasync/internal/table"
)

func TestTableNames(t *testing.T) {
	for name, want := range map[string]string{
		"Order Details": "[Order Details]", `dbo."a.b"`: "[dbo].[a.b]", "erp . [s]]x] . it's": "[s]]x].[it's]", "erp..T": "[T]",
	} {
		equal(t, must(parseTableName(name))(t).String(), want)
	}
	for _, name := range []string{"", "dbo.", "[open", "[a]b", "a.b.c.d"} {
		_, err := parseTableName(name)
		wantError(t, err, connector.Invalid, "not a table name")
	}
}

func TestQueriesBecomeDerivedTables(t *testing.T) {
	for query, want := range map[string]string{
		"select a from t order by a; -- done":                     "SELECT 1 FROM (select a from t\n) AS [source]",
		"select top 5 a from t order by a":                        "SELECT 1 FROM (select top 5 a from t order by a\n) AS [source]",
		"select a from t order by a offset 1 rows":                "SELECT 1 FROM (select a from t order by a offset 1 rows\n) AS [source]",
		"/* a /* ; */ ; */ select ';' [order]":                    "SELECT 1 FROM (select ';' [order]\n) AS [source]",
		";with c as (select 1 a) select a from c option (fast 1)": "with c as (select 1 a) SELECT 1 FROM (select a from c\n) AS [source] option (fast 1)",
	} {
		equal(t, must(queryRelation(query))(t).selecting(nil).sql, want)
	}
	for _, query := range []string{"", "exec p", "select 1; select 2", "select a into u from t", "with c as (select 1 a) delete from t"} {
		_, err := queryRelation(query)
		wantError(t, err, connector.Invalid, "one SELECT")
	}
}

func TestSpansCompareInTheColumnsType(t *testing.T) {
	for _, c := range []struct {
		column    sqltype.Declared
		low, want string
	}{
		{varchar(9, latin1), "a", "SELECT CASE WHEN 1 = 0 THEN [c] END AS deltasync_uncast, CAST([c] AS nvarchar(4000)) FROM t WHERE [c] >= CAST(@ds1 COLLATE SQL_Latin1_General_CP1_CI_AS AS varchar(8000)) [a]"},
		{sqltype.Declared{Name: "datetime"}, "2026-01-02 10:00:00.003", "SELECT [c] FROM t WHERE [c] >= CAST(@ds1 AS datetime) [2026-01-02T10:00:00.003]"},
		{sqltype.Declared{Name: "real"}, "0.5", "SELECT [c] FROM t WHERE [c] >= CAST(@ds1 AS real) [0.5]"},
		{sqltype.Declared{Name: "timestamp"}, "0x01", "SELECT [c] FROM t WHERE [c] >= CAST(@ds1 AS binary(8)) [[1]]"},
	} {
		column := c.column.Column("c")
		span := &connector.Span{Column: column, Low: must(convert(column, c.low))(t)}
		st := within(relation{from: "t", rawText: true}, span).selecting([]table.Column{column})
		equal(t, fmt.Sprint(st.sql, " ", st.args), c.want)
	}
}

func TestAProbeWithNoIndexIsHashed(t *testing.T) {
	keys := &keyList{db: new(database), Keys: connector.Keys{Columns: []table.Column{varchar(9, latin1).Column("a"), positionColumn}}, patterns: []string{"\x00\x01"}}
	keys.Columns[1].Name = "b"
	equal(t, keys.present(relation{from: "t"}, 0, true).sql,
		"SELECT deltasync_2 FROM #deltasync_keys WHERE deltasync_3 = 0 AND EXISTS (SELECT 1 FROM t WHERE deltasync_3 = 0"+
			" AND [a] = CAST(deltasync_0 AS varchar(9)) AND [b] IS NULL) OPTION (HASH JOIN)")
}

func TestIndexesAreRestoredExactlyOrKept(t *testing.T) {
	plain := index{
		name: "By]B", kind: nonclusteredIndex, keys: []string{"B", "A"}, descending: []bool{true, false}, included: []string{"C"},
		filtered: true, filter: "([B]>(0))", fillFactor: 70, padded: true, rowLocks: true,
		dataSpace: "ByYear", partitionColumn: "A", compression: []string{"PAGE", "NONE", "PAGE"},
	}
	unique, hidden, disabled := plain, plain, plain
	unique.unique, hidden.filter, disabled.disabled = true, "", true
	o := &object{shape: table.Shape{Name: "[dbo].[T]"}}
	for _, x := range []*index{&plain, &unique, &hidden, &disabled, {kind: clusteredColumnstore}} {
		o.addIndex(x)
	}
	equal(t, o.shape.Indexes[0].Drop, "DROP INDEX [By]]B] ON [dbo].[T]")
	equal(t, o.shape.Indexes[0].Restore, "CREATE NONCLUSTERED INDEX [By]]B] ON [dbo].[T] ([B] DESC, [A]) INCLUDE ([C]) WHERE ([B]>(0))"+
		" WITH (PAD_INDEX = ON, STATISTICS_NORECOMPUTE = OFF, ALLOW_ROW_LOCKS = ON, ALLOW_PAGE_LOCKS = OFF, FILLFACTOR = 70,"+
		" DATA_COMPRESSION = NONE ON PARTITIONS (2), DATA_COMPRESSION = PAGE ON PARTITIONS (1, 3)) ON [ByYear] ([A])")
	for _, x := range o.shape.Indexes[1:] {
		equal(t, x.Drop+x.Restore, "")
	}
	equal(t, o.shape.BatchRows, 102_400)
}

func TestAClusteredIndexStaysBesideADisabledOne(t *testing.T) {
	for disabled, want := range map[bool]string{false: "DROP INDEX [C] ON [T]", true: ""} {
		o := &object{shape: table.Shape{Name: "[T]"}}
		o.addIndexes([]*index{{name: "C", kind: clusteredIndex, dataSpace: "PRIMARY"}, {kind: nonclusteredIndex, disabled: disabled}})
		equal(t, o.shape.Indexes[0].Drop, want)
	}
}

func TestDefaultsFillOnlyTheColumnsThatALoadLeavesOut(t *testing.T) {
	columns := []table.Column{{Name: "id"}, {Name: "note", HasDefault: true}, {Name: "loaded_at", HasDefault: true, NotNull: true}}
	d := &destination{object: &object{shape: table.Shape{Columns: columns}}, db: new(database)}
	for named, want := range map[int]string{1: "keep false, stage false", 2: "keep true, stage true", 3: "keep true, stage false"} {
		load := connector.Load{Columns: columns[:named], Rows: table.List{}}
		equal(t, fmt.Sprintf("keep %t, stage %t", d.bulkCopy(load).options.KeepNulls, d.defaultsClash(load)), want)
	}
}

func TestRowsThatAnIndexDropsAreDuplicates(t *testing.T) {
	o := new(object)
	check(t, o.checkStored(1, 2))
	o.addIndex(&index{name: "ByCode", kind: nonclusteredIndex, unique: true, dropsDuplicates: true})
	check(t, o.checkStored(2, 2))
	wantError(t, o.checkStored(1, 2), connector.Duplicate, "ByCode")
}

func TestAStaleViewGetsItsCurrentTypes(t *testing.T) {
	encrypted := table.Column{Name: "e", Type: table.Type{Kind: table.Unsupported, Native: "Always Encrypted int"}}
	o := &object{shape: table.Shape{Columns: []table.Column{varchar(5, latin1).Column("v"), encrypted}}, codePages: map[string]int{"v": 1252}}
	d := &destination{object: o, db: &database{collation: latin1}}
	equal(t, d.needsStaging(o.shape.Columns[0]), false)
	o.retype([]table.Column{varchar(50, sqltype.Collation{Name: "Greek_CI_AS", CodePage: 1253}).Column("v"), sqltype.Declared{Name: "int"}.Column("e")})
	equal(t, joined(o.shape.Columns, func(_ int, c table.Column) string { return c.Type.Native + collate(c) }),
		"varchar(50) COLLATE Greek_CI_AS, Always Encrypted int")
	equal(t, d.needsStaging(o.shape.Columns[0]), true)
}

func TestARefusalNamesOnlyTheTablesOwnColumn(t *testing.T) {
	for kind, want := range map[string]string{"CHECK": "Id", "FOREIGN KEY": ""} {
		answer := mssql.Error{Number: 547, Message: "The INSERT statement conflicted with the " + kind +
			` constraint "c". The conflict occurred in database "d", table "dbo.T", column 'Id'.`}
		refused, _ := errors.AsType[*connector.Error](new(object).asRefused(classify(answer, nil)))
		equal(t, refused.Column, want)
	}
}

func TestCreatedTables(t *testing.T) {
	l := dialect{&destination{object: &object{shape: table.Shape{Name: "[T]"}}, db: &database{collation: latin1}}}
	var columns []table.Column
	for i, source := range []table.Column{
		{Name: "k", NotNull: true, Type: table.Type{Kind: table.Text, Length: 20}},
		{Name: "n", Type: table.Type{Kind: table.Decimal, Precision: 3, Scale: -2}},
		{Name: "i", Type: table.Type{Kind: table.Int, Min: -128, Max: 127}},
		{Name: "t", Type: table.Type{Kind: table.Timestamp, Loose: true}},
		varchar(5, sqltype.Collation{Name: "Greek_CI_AS", CodePage: 1253}).Column("v"),
		sqltype.Declared{Name: "timestamp"}.Column("r"),
	} {
		columns = append(columns, must(l.Design(source, i == 0))(t))
	}
	equal(t, strings.Join(l.CreateTable(columns, []string{"k"}), "; "),
		"CREATE TABLE [T] ([k] nvarchar(40) COLLATE Latin1_General_100_BIN2 NOT NULL, [n] decimal(5,0) NULL, [i] smallint NULL,"+
			" [t] datetime2(7) NULL, [v] varchar(5) COLLATE Greek_CI_AS NULL, [r] binary(8) NULL);"+
			" CREATE UNIQUE CLUSTERED INDEX [business_key] ON [T] ([k])")
}

func TestErrorsOfAnInsertHaveTheirClass(t *testing.T) {
	for number, want := range map[int32]connector.Class{
		2601: connector.Duplicate, 547: connector.Refused, 2628: connector.Refused, 9400: connector.Refused, 50001: connector.Refused,
		1205: connector.Transient, 4063: connector.Transient, 4891: connector.Transient,
		40613: connector.Transient, 9002: connector.Fatal, 229: connector.Fatal, 208: connector.Fatal,
	} {
		answer := mssql.Error{All: []mssql.Error{{Number: number, Message: "two\nlines"}, {Number: 3621, Message: "The statement has been terminated."}}}
		wantError(t, new(object).asRefused(classify(answer, nil)), want, fmt.Sprintf("two lines (error %d)", number))
	}
	wantError(t, classify(errors.New("failed to send RPC"), errors.New("broken pipe")), connector.Transient, "broken pipe")
}

func TestReadersAndWritersTakeTurnsInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns, entered := newGroupLock(), make(chan side, 2)
		check(t, turns.acquire(t.Context(), writing))
		check(t, turns.acquire(t.Context(), writing))
		for _, s := range []side{reading, writing} {
			go func() {
				if turns.acquire(context.Background(), s) == nil {
					entered <- s
				}
			}()
			synctest.Wait()
		}
		for _, waiting := range []int{0, 1, 2} {
			turns.release()
			synctest.Wait()
			equal(t, len(entered), waiting)
		}
		equal(t, <-entered, reading)
	})
}
