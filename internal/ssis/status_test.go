package ssis_test

import (
	"testing"

	"deltasync/internal/ssis"
	x "deltasync/internal/ssis/ssistest"
)

func TestAFlowThatFillsOnlyTheStagingTableOfAMergeIsNotConverted(t *testing.T) {
	merge := x.SQL("Apply", "DW", "MERGE Dim USING Stage ON Dim.Id = Stage.InventId WHEN NOT MATCHED THEN INSERT VALUES (InventId, ?);")
	i := convert(t, copyTo("Stage"), merge, x.Then("Stage", "Apply")).says("It fills only the staging table of the MERGE in Apply")
	if flow := i.Reports[0].Flows[0]; flow.Status != ssis.Partly || !flow.Jobs[0].NeedsKey {
		t.Errorf("got %+v", flow)
	}
}

func TestAPackageWithNoDataFlowIsNotConverted(t *testing.T) {
	if r := convert(t).says("It has no data flow").Reports[0]; r.Status != ssis.Refused {
		t.Errorf("got %s", r.Status)
	}
}
