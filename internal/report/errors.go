package report

// RowError is the error of a run that a refused row has ended.
type RowError struct{ Err error }

func (e RowError) Error() string { return e.Err.Error() }
func (e RowError) Unwrap() error { return e.Err }

// RefusedWriteError is the error of a write that the destination refused a row of. It
// does not say which.
type RefusedWriteError struct{ Cause error }

func (e *RefusedWriteError) Error() string { return e.Cause.Error() }
