package main

import (
	"testing"

	x "deltasync/internal/ssis/ssistest"
)

func TestAnImportedUpsertAndReloadRun(t *testing.T) {
	m := migrate(t, x.Flow("Items", func(s x.Stream) {
		old, fresh, _ := s.Table("ERP", "Item", "Code wstr 5", "Name wstr 9", "Kind i4").
			Lookup(x.Lookup{Name: "Known", Connection: "DW", SQL: "SELECT * FROM DimItem", On: []string{"Code=Code"}})
		fresh.Into("Insert", "DimItem", "Code Name Kind")
		_, changed, _ := old.Lookup(x.Lookup{Name: "Same", Connection: "DW", SQL: "SELECT * FROM DimItem", On: []string{"Code=Code", "Name=Name"}})
		changed.Command("Update", "UPDATE DimItem SET Name = ? WHERE Code = ?", "Name Code")
	}), x.SQL("Clear", "DW", "TRUNCATE TABLE Fact"), x.Flow("Sales", func(s x.Stream) {
		found, missing, _ := s.Table("ERP", "Sale", "Id i4", "Code wstr 5").
			Lookup(x.Lookup{Name: "Item", Connection: "DW", SQL: "SELECT * FROM DimItem", On: []string{"Code=Code"}, Take: []string{"Sk i4"}})
		found.Union("All", missing.Derive("Unknown", "Sk i4 = -1")).Into("Insert", "Fact", "Id Sk")
	}), x.SQL("Count", "DW", "INSERT INTO Runs SELECT COUNT(*) FROM Fact"), x.Then("Items", "Clear"), x.Then("Clear", "Sales"), x.Then("Sales", "Count"))
	m.erp.Exec(t, "CREATE TABLE Item (Code nvarchar(5), Name nvarchar(9), Kind int)", "INSERT INTO Item VALUES (N'a', N'new', 2), (N'b', N'bolt', 2)",
		"CREATE TABLE Sale (Id int PRIMARY KEY, Code nvarchar(5))", "INSERT INTO Sale VALUES (1, N'a'), (2, N'zz')")
	m.dw.Exec(t, "CREATE TABLE DimItem (Sk int IDENTITY PRIMARY KEY, Code nvarchar(5), Name nvarchar(9), Kind int)", "INSERT INTO DimItem VALUES (N'a', N'old', 1)",
		"CREATE TABLE Fact (Id int, Sk int)", "INSERT INTO Fact VALUES (1, 7), (9, 7)", "CREATE TABLE Runs (Facts int)")
	m.runTwice()
	m.expect("SELECT Code, Name, Kind FROM DimItem ORDER BY 1", "a|new|1", "b|bolt|2")
	m.expect("SELECT * FROM Fact ORDER BY 1", "1|1", "2|-1")
	m.expect("SELECT * FROM Runs", "2", "2")
}

func TestAnImportedSlowlyChangingDimensionRuns(t *testing.T) {
	m := migrate(t, x.Flow("Load", func(s x.Stream) {
		fresh, changing, historical := s.Table("ERP", "Shop", "Id i4", "Name wstr 9", "City wstr 9").Dimension("Dim", "Since IS NOT NULL AND Until IS NULL", "Id=1 Name=2 City=3")
		changing.Command("Overwrite", "UPDATE Dim SET Name = ? WHERE Id = ?", "Name Id")
		closed := historical.Derive("End", "Until dbTimeStamp = GETDATE()").Command("Close", "UPDATE Dim SET Until = ? WHERE Id = ? AND Until IS NULL", "Until Id")
		fresh.Union("All", closed).Derive("Start", "Since dbTimeStamp = GETDATE()").Into("Insert", "Dim", "Id Name City Since")
	}))
	m.erp.Exec(t, "CREATE TABLE Shop (Id int PRIMARY KEY, Name nvarchar(9), City nvarchar(9))", "INSERT INTO Shop VALUES (1, N'Ann', N'Oslo'), (2, N'Bob', N'Rome'), (3, N'Cy', N'Bern')")
	m.dw.Exec(t, "CREATE TABLE Dim (Id int, Name nvarchar(9), City nvarchar(9), Since datetime, Until datetime)",
		"INSERT INTO Dim VALUES (1, N'Ann', N'Kiel', '20200101', NULL), (2, N'Rob', N'Rome', '20200101', NULL), (4, N'Di', N'Graz', '20200101', NULL)")
	m.runTwice()
	m.expect("SELECT Id, Name, City, CASE WHEN Until IS NULL THEN 1 ELSE 0 END FROM Dim ORDER BY Id, Since",
		"1|Ann|Kiel|0", "1|Ann|Oslo|1", "2|Bob|Rome|1", "3|Cy|Bern|1", "4|Di|Graz|1")
}
