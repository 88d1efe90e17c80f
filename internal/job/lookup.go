package job

// Lookup fetches a value from a reference table: a Table or a Query.
type Lookup struct {
	// URL defaults to the destination's.
	URL   string
	Table string
	Query string
	// Where is a filter in the reference's SQL.
	Where string
	// RowSecurity defaults to FailOnRowSecurity.
	RowSecurity RowSecurity
	// Match says what each of these reference columns must equal: a source Column,
	// SQL over the source, a Value, or another Lookup.
	Match map[string]Mapping
	// Take is the reference column whose value is fetched.
	Take    string
	Between Between
	// Missing defaults to FailOnMissing.
	Missing Missing
	// Value stands in for a missing row under ValueOnMissing; nil is NULL.
	Value *string
	// Multiple defaults to FailOnMultiple.
	Multiple Multiple
	// MatchNulls lets a source row whose values to match are all NULL find the
	// reference rows that have NULL there. Without it such a row is missing.
	MatchNulls bool
}

// Between picks the reference row that is valid at a date of the source row.
type Between struct {
	// Column is a source column.
	Column string
	// From is included and To is not. They are reference columns, and NULL in one
	// leaves that side open.
	From, To string
}

// Missing says what happens to a source row that no reference row matches.
type Missing string

// The ways to treat a missing reference row.
const (
	FailOnMissing Missing = "fail"
	// RejectMissing sends the row to the rejects file.
	RejectMissing Missing = "reject"
	// SkipMissing leaves the row out, as a filter would.
	SkipMissing Missing = "skip"
	// InsertMissing adds an inferred member: a reference row with only the values to match.
	InsertMissing Missing = "insert"
	// ValueOnMissing fills the column with the Lookup's Value.
	ValueOnMissing Missing = "value"
)

// Multiple says what happens to a source row that several reference rows match.
type Multiple string

// The ways to treat several reference rows.
const (
	FailOnMultiple Multiple = "fail"
	TakeFirst      Multiple = "first"
)
