package jobfile_test

import (
	"testing"

	"deltasync/sync"
)

func TestRowSecurityIsAcceptedForASourceAndForALookup(t *testing.T) {
	job := load(t, `
jobs:
  j:
    source: {url: "sqlite:a.db", table: t, row_security: accept}
    destination:
      url: sqlite:b.db
      table: h
      map: {k: {lookup: {table: r, match: {id: id}, take: k, row_security: accept}}}
`)[0]
	expect(t, job.Source.RowSecurity, sync.AcceptRowSecurity)
	expect(t, job.Destination.Map["k"].Lookup.RowSecurity, sync.AcceptRowSecurity)
}
