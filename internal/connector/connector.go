// Package connector says what the engine needs from a database. Each database
// implements it in a package of its own, and passes connectortest.
//
// Everything here but a Tx is safe for concurrent use. Every call ends soon
// after its context does. Errors are one line, hold no password and carry a
// Class. An error from a callback comes back unchanged.
package connector

import (
	"context"

	"deltasync/internal/table"
)

// Options are the settings of a Database that its URL does not hold.
type Options struct {
	// Application names the connections for a DBA, unless the URL does.
	Application string
	// Workers is how many calls may run at once, besides each held Lock.
	Workers int
	// Create lets a database that is a file be made by its first write. Until
	// then it reads as empty. Without Create a missing file is an Invalid error.
	Create bool
}

// Database is what one URL leads to. Opening it connects once, so that a wrong
// password or a dead host shows at once. Later calls replace dead connections.
type Database interface {
	// Address says where the database is, without any secret.
	Address() string
	// Source describes what a job reads. A missing table, or SQL that the
	// server cannot compile, is an Invalid error.
	Source(ctx context.Context, from From) (Source, error)
	// Procedure checks a call of a stored procedure, and does not execute it. It is an
	// Invalid error in a database whose procedures cannot return rows.
	Procedure(ctx context.Context, call Call) (Procedure, error)
	// Destination describes a table to write to, which need not exist yet.
	Destination(ctx context.Context, into Into) (Destination, error)
	// Unquote returns a column name without the database's quotes, if it has any.
	Unquote(name string) string
	// Ping makes one round trip that brings back about this many bytes.
	Ping(ctx context.Context, bytes int) error
	// ForeignKeys lists those of all tables, in no order and perhaps with repeats.
	ForeignKeys(ctx context.Context) ([]ForeignKey, error)
	// Execute runs a user's SQL, which may hold several statements, outside any
	// transaction and on a connection that is not used again. It drops any rows, and
	// waits for as long as the server works. It may fail with ErrOpenTransaction.
	Execute(ctx context.Context, sql string) error
	// LockSet returns a set that holds nothing, and has not connected yet.
	LockSet() LockSet
	// IdleConnections counts the connections to a server that are kept for later calls.
	IdleConnections() int
	Close() error
}

// From is what a job reads: a Table or a Query, filtered by Where. A table's
// name is the user's: perhaps with a schema, perhaps quoted, in any case where
// that is unambiguous. SQL may end in a comment, and a query in a semicolon.
type From struct {
	Table, Query, Where string
	// AcceptRowSecurity lets policies hide rows. Without it a read fails, where the
	// database can tell, on one that Shape.RowSecurity could not foresee.
	AcceptRowSecurity bool
}

// Source reads rows. It needs no right but SELECT, names its columns, and reads
// committed rows only, as row versions where the database offers them.
type Source interface {
	Shape() *table.Shape
	// Expression describes SQL over the source's columns. The Column has its
	// SQL set and no Name. SQL that does not compile is an Invalid error.
	Expression(ctx context.Context, sql string) (table.Column, error)
	// Bounds cuts the rows, in the source's order of some columns, into parts of about
	// this many. The bounds ascend, and each has values, none NULL, for one or more of
	// the leading columns.
	Bounds(ctx context.Context, columns []table.Column, rows int64) ([]table.Row, error)
	// Read calls each for every selected row, once, one row at a time and in
	// flat memory.
	Read(ctx context.Context, selection Selection, each func(table.Row) error) error
	// Within returns the same source, with the same Shape, narrowed to a span on
	// top of its Where. The span holds for Bounds and for every Read, and an
	// index on its column can serve both. It makes no round trip.
	Within(span Span) Source
	// Highest returns the greatest value of a column, as Read would give it, or
	// NULL if there is none. It honours Where, ignores Within, and seeks if it can.
	//
	// exact says that no row can commit later with a value at or below this one.
	// It is true only for SQL Server's rowversion, whose Column has the Type.Native
	// "rowversion" and whose values are Binary: 8 bytes, the most significant
	// first. The value is then the one before the oldest that is still in use by
	// a transaction, so rows may lie above it. Where the server cannot tell that,
	// a rowversion is like any other column.
	Highest(ctx context.Context, column table.Column) (value table.Value, exact bool, err error)
	// Numbering is empty for a column with no counter, or one that this login may not read.
	Numbering(ctx context.Context, column table.Column) (Numbering, error)
	// Digester returns nil where the source cannot vouch for a digest of these columns.
	// It makes no round trip.
	Digester(columns []table.Column) Digester
	// Blocks names the server or file whose writers an open Read can hold up,
	// as Destination.Server does. It is empty when a Read holds up nobody.
	Blocks() string
}

// Reader is a Source's Read, or something in front of it.
type Reader func(ctx context.Context, selection Selection, each func(table.Row) error) error

// Selection narrows a Read.
type Selection struct {
	Columns []table.Column
	// Span, if set, keeps one range.
	Span *Span
	// Match, if set, keeps the rows that have one of its keys.
	Match *Keys
	// KeysOnly says that Columns are just a key, so the server may pack them.
	KeysOnly bool
}

// Keys is a list of any number of keys. Each value is as a read of its column
// gives it. They compare as their columns do, except that NULL matches NULL.
type Keys struct {
	Columns []table.Column
	Rows    table.Rows
}

// Into is the table that a job writes to.
type Into struct {
	Table string
	// StateSchema holds the state tables; empty for the table's own schema.
	StateSchema string
	// ForScript accepts a missing StateSchema, if Shape.MakeSchemas can create it.
	ForScript bool
	// Rights are what Denied and Dialect.Grants go by.
	Rights Rights
}

// Constant confines a call to the rows where Column has Value.
type Constant struct {
	Column table.Column
	Value  table.Value
}

// Destination is a table that rows are added to. Where its reads are not
// versioned, Scan, Probe, Fetch and First take turns with its transactions, so
// never call them while holding a Tx.
type Destination interface {
	// Shape has a Name but no Columns when the table does not exist.
	Shape() *table.Shape
	// Server names the server or file that holds the table.
	Server() string
	// Scan calls each for every row in scope, once, one row at a time and in
	// flat memory. keysOnly is as in Selection.
	Scan(ctx context.Context, columns []table.Column, scope []Constant, keysOnly bool, each func(table.Row) error) error
	// ScanSpan is Scan for the rows of one span.
	ScanSpan(ctx context.Context, columns []table.Column, scope []Constant, span Span, keysOnly bool, each func(table.Row) error) error
	// Digester is as a Source's, for the rows in scope. Its reads take turns as Scan does.
	Digester(columns []table.Column, scope []Constant) Digester
	// Probe says for each key whether a row in scope has it. It seeks if the
	// table has an index for that, and otherwise scans once, not once a key.
	Probe(ctx context.Context, keys Keys, scope []Constant) ([]bool, error)
	// Fetch calls each for every row in scope that has one of the keys, with the
	// position of that key, in no order and in flat memory. A row that has several
	// of them comes once for each. It seeks or scans as Probe does.
	Fetch(ctx context.Context, columns []table.Column, keys Keys, scope []Constant, each func(key int, row table.Row) error) error
	// FetchLatest is Fetch for a table whose index has the key and then an integer version.
	// Of a key with a version above 1, it gives only the rows with the highest.
	FetchLatest(ctx context.Context, columns []table.Column, keys Keys, scope []Constant, version table.Column, each func(key int, row table.Row) error) error
	// First returns a copy of any one row in scope, or nil if there is none.
	First(ctx context.Context, columns []table.Column, scope []Constant) (table.Row, error)
	// EqualKeys returns for each key the position of the first key that equals it.
	// It goes by the Columns alone, so the table need not exist.
	EqualKeys(ctx context.Context, keys Keys) ([]int, error)
	// Rank numbers values of a column, each a row of its own and none NULL, in the column's
	// order. Equal values share a number. The table need not exist.
	Rank(ctx context.Context, column table.Column, values table.Rows) ([]int, error)
	// Normalizes reports whether a read of a column may give other text than was written,
	// as for JSON that the server parses.
	Normalizes(column table.Column) bool
	// Normalize gives values of such a column, each a row of its own, as a read would once
	// they were stored. It passes over NULLs and those that the column would refuse.
	Normalize(ctx context.Context, column table.Column, values table.Rows, each func(position int, v table.Value)) error
	// Lock takes the table, however its name was spelt, for this runner, or
	// fails with ErrLocked after a quarter of a second. The table must exist.
	// A dead runner's lock frees itself.
	Lock(ctx context.Context) (Lock, error)
	// NamedLock is Lock on any name in this database, apart from every table's Lock and
	// Fence. The table need not exist. It may be held for days: it keeps no
	// snapshot open and takes no connection from the Workers.
	NamedLock(ctx context.Context, name string) (Lock, error)
	// Begin starts a transaction in which each statement sees what has been
	// committed before it. One that is not for writing is given only queries. The
	// server hears of a transaction with its first statement.
	Begin(ctx context.Context, write bool) (Tx, error)
	// Denied lists what this login lacks for its Rights on the table and
	// to use the named state tables, each as the statement that grants it.
	Denied(ctx context.Context, stateTables []string) ([]string, error)
	Dialect() Dialect
}

// Lock is one runner's hold on a table or a name.
type Lock interface {
	// Keep checks the hold, and takes it again if its connection was lost.
	Keep(ctx context.Context) error
	// Release ends the hold before it returns, where it can reach the server.
	Release()
}

// Tx is a transaction on a destination.
type Tx interface {
	// Insert bulk-copies rows into the table. Constraints are checked before it
	// returns, deferred ones too, and a row that breaks one makes it fail as
	// Refused or Duplicate. NULL stays NULL and identity values are kept.
	Insert(ctx context.Context, load Load) error
	// Update and Delete bulk-copy an edit to a temporary table, and join the table to
	// that. They return how many of its rows they changed, and fail as Insert does.
	Update(ctx context.Context, edit Edit) (int64, error)
	Delete(ctx context.Context, edit Edit) (int64, error)
	// Attempt calls work, which writes, and returns its error. alive says that the writes
	// of a failure have been undone and earlier ones kept, so that another Attempt may
	// follow. Nothing else but Rollback may.
	Attempt(ctx context.Context, work func() error) (alive bool, err error)
	// Probe is Destination.Probe for the keys that this transaction has inserted. It
	// may miss the rows of other transactions.
	Probe(ctx context.Context, keys Keys, scope []Constant) ([]bool, error)
	// LockSchema makes the runners that create tables in this database take
	// turns, to the end of the transaction.
	LockSchema(ctx context.Context) error
	// MissingState returns those of the state tables' bare names that do not exist.
	MissingState(ctx context.Context, names ...string) ([]string, error)
	// Exec runs a statement and returns how many rows it changed. Arguments are
	// Int or Text, and are marked by Dialect.Placeholder. With no arguments the
	// text is sent as it is, and may hold several statements. It may then be DDL, so
	// on a server it waits only briefly for a lock, and fails with ErrBlocked.
	Exec(ctx context.Context, sql string, args ...table.Value) (int64, error)
	// ExecAll runs statements in as few round trips as the database allows, and returns
	// a Result for each. With an error it may return those of the statements before.
	ExecAll(ctx context.Context, statements Statements) ([]Result, error)
	// Query is Exec for a statement whose columns are Int, Text or NULL.
	Query(ctx context.Context, sql string, args ...table.Value) (table.List, error)
	// Commit ends the transaction. After a Transient error the outcome is unknown.
	Commit(ctx context.Context) error
	// Rollback ends the transaction unless Commit has. It never waits long.
	Rollback()
}

// Load is one bulk copy.
type Load struct {
	Columns []table.Column
	// Rows hold what table.Convert gave for each column.
	Rows table.Rows
	// SkipTriggers is honoured by a database whose Dialect can skip them.
	SkipTriggers bool
	// NoTableLock keeps a database that would lock the whole table for speed from doing so.
	NoTableLock bool
}

// Widening is the SQL that widens a column. Checks run first, and fail where it would do harm.
type Widening struct {
	Checks []string
	SQL    string
}

// Dialect writes a destination's SQL, without running it.
type Dialect interface {
	// Design returns the column, as it would be described once created, that
	// holds every value of a source column of any database. One that is part of
	// the key can be indexed, and tells apart all keys that the source does, as
	// far as this database can. Only Name and NotNull carry over besides.
	Design(source table.Column, key bool) (table.Column, error)
	// CreateTable returns the statements that create the table from designed
	// columns, with an index on the key: a unique one if it has no NULLs.
	CreateTable(columns []table.Column, key []string) []string
	// AddColumn returns the statement that adds a designed column, nullable.
	AddColumn(column table.Column) string
	// Widen gives a column a larger designed type, and keeps all else about it. It is
	// empty unless that type differs only in size.
	Widen(column table.Column, wider table.Type) Widening
	// StateTable returns the quoted, qualified name of a state table.
	StateTable(name string) string
	// StateTypes returns the types of a state table's columns: a 64-bit
	// integer, Unicode text of up to 128 characters that compares bytewise and
	// can be indexed, and Unicode text of any length.
	StateTypes() (integer, short, long string)
	// Placeholder marks argument n of a statement, counted from 1.
	Placeholder(n int) string
	// Grants returns the statements that give this login all it needs on the
	// table and on the named state tables.
	Grants(stateTables []string) []string
	// CanSkipTriggers reports whether Load.SkipTriggers has an effect.
	CanSkipTriggers() bool
}
