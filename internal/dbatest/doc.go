// Package dbatest holds one property test, in which a second connection acts as
// a DBA while a job runs. The destination must never hold a doubled key, a
// changed value or a false tombstone, and one more run must make it equal a
// model of the source.
//
//	go test ./internal/dbatest -schedules 2000 -seed 1 -v -timeout 2h
//
// A seed fixes the job, the acts and where each begins. It does not fix how the
// workers' steps fall around them, so repeat a failing seed with -count.
package dbatest
