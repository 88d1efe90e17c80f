package main

import (
	"testing"

	x "deltasync/internal/ssis/ssistest"
)

func TestAnImportedMergeJoinAndAggregateRun(t *testing.T) {
	m := migrate(t, x.Flow("Load", func(s x.Stream) {
		parts := s.Query("ERP", "SELECT Item, Kind FROM Part ORDER BY Item", "Item wstr 5", "Kind r8").Convert("Types", "Label wstr 20 = #Kind")
		sums := s.Table("ERP", "Stock", "Item wstr 5", "Qty i4").Sort("Sort", "Item", false).LeftJoin("Join", parts, "Item").Aggregate("Sum", "Label", "Qty", "4")
		_, fresh, _ := sums.Lookup(x.Lookup{Name: "Known", Connection: "DW", SQL: "SELECT Label FROM Total", On: []string{"Label=Label"}})
		fresh.Into("Insert", "Total", "Label Qty")
	}))
	m.erp.Exec(t, "CREATE TABLE Part (Item nvarchar(5), Kind float)", "INSERT INTO Part VALUES (N'a', 1234567), (N'b', 1234567)",
		"CREATE TABLE Stock (Item nvarchar(5), Qty int)", "INSERT INTO Stock VALUES (N'a', 1), (N'b', 2), (N'A', 4), (N'c', 8)")
	m.dw.Exec(t, "CREATE TABLE Total (Label nvarchar(20), Qty int)")
	m.runTwice()
	m.expect("SELECT * FROM Total ORDER BY Qty", "1234567|3", "NULL|12")
}

func TestAnImportedUnionRuns(t *testing.T) {
	m := migrate(t, x.Flow("Sales", func(s x.Stream) {
		found, missing, _ := s.Table("ERP", "Sale", "Id i4", "Code wstr 5").
			Lookup(x.Lookup{Name: "Item", Connection: "DW", SQL: "SELECT * FROM DimItem", On: []string{"Code=Code"}, Take: []string{"Sk i4"}})
		found.Union("All", missing.Derive("Unknown", "Sk i4 = -1")).Into("Insert", "Fact", "Id Sk")
	}))
	m.erp.Exec(t, "CREATE TABLE Sale (Id int PRIMARY KEY, Code nvarchar(5))", "INSERT INTO Sale VALUES (1, N'a'), (2, N'zz')")
	m.dw.Exec(t, "CREATE TABLE DimItem (Sk int PRIMARY KEY, Code nvarchar(5))", "INSERT INTO DimItem VALUES (7, N'a')",
		"CREATE TABLE Fact (Id int, Sk int)")
	m.runTwice()
	m.expect("SELECT * FROM Fact ORDER BY 1", "1|7", "2|-1")
}
