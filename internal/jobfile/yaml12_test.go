package jobfile_test

import "testing"

// The parsers that descend from libyaml refuse or misread each of these.
func TestYAML12IsReadAsItsSpecificationSays(t *testing.T) {
	jobs := load(t, `x-erp: &erp.prod {url: sqlserver://h?database=erp, table: "a\/b", where:}
jobs:
  a:
    source: *erp.prod
    destination: {url: postgres://h/dw?sslmode=require, table: D}
`)
	expect(t, jobs[0].Source.URL, "sqlserver://h?database=erp")
	expect(t, jobs[0].Source.Table, "a/b")
	expect(t, jobs[0].Destination.URL, "postgres://h/dw?sslmode=require")
}

func TestASyntaxErrorNamesItsOwnLineAndNotItsSections(t *testing.T) {
	expectOneMistake(t, oneJob+"     key: a\n", "7: this is not valid YAML")
}
