package sqlserver

import (
	"slices"
	"strings"

	mssql "github.com/microsoft/go-mssqldb"

	"deltasync/internal/redact"
)

var (
	// endInValue are the errors whose last sentence quotes a key or a text.
	endInValue = []int32{2601, 2627, 2628}
	// quoteValue are those with a value in mid-sentence.
	quoteValue = []int32{220, 232, 244, 245, 248, 13609}
)

// withoutValues is a message with no value of a row in it.
func withoutValues(e mssql.Error) string {
	switch number := e.Number; {
	case slices.Contains(endInValue, number):
		first, _, _ := strings.Cut(e.Message, ". ")
		return first
	case slices.Contains(quoteValue, number), number/100 == 69, number/100 == 94,
		number == babelfishError && (strings.HasPrefix(e.Message, "invalid input") || strings.Contains(e.Message, "out of range")):
		return redact.Message(e.Message)
	case number >= firstUserError && number != babelfishError:
		return "a trigger or function raised an error"
	}
	return e.Message
}

func (e *serverError) Error() string { return e.text(withoutValues) }

// WithValues is for redact.Reveal.
func (e *serverError) WithValues() string {
	return e.text(func(one mssql.Error) string { return one.Message })
}
