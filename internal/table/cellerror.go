package table

import "encoding/binary"

// CellError is why a cell has no value. It travels in the cell's place, and so costs
// nothing unless the row turns out to be new.
type CellError struct {
	// Text is what stood in the cell, if anything.
	Text   string
	Reason string
	// Fatal fails the run even if it has a rejects file. Reason then holds the remedy.
	Fatal bool
}

// Value returns the Faulty value that carries f.
func (f CellError) Value() Value {
	head := uint64(len(f.Text)) << 1
	if f.Fatal {
		head |= 1
	}
	return Value{Kind: Faulty, Bytes: append(append(binary.AppendUvarint(nil, head), f.Text...), f.Reason...)}
}

// CellError returns what a Faulty value carries.
func (v Value) CellError() CellError {
	head, n := binary.Uvarint(v.Bytes)
	rest := v.Bytes[n:]
	return CellError{Text: string(rest[:head>>1]), Reason: string(rest[head>>1:]), Fatal: head&1 == 1}
}

func (f CellError) Error() string { return f.Reason }
