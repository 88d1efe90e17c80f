package connector

// Escaper is a Dialect whose SQL can spell any name in printable characters.
type Escaper interface {
	// Printable returns a statement that means the same and has no control
	// character between quotes.
	Printable(sql string) string
}
