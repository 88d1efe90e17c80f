package flatfile

import (
	"regexp"

	"deltasync/internal/redact"
)

// quotedCell is followed by words, where a setting's value in a remedy is not.
var quotedCell = regexp.MustCompile(`"(?:[^"\\]|\\.)*" (in line|has|may) `)

// invalidCells is invalid for an error that quotes cells, which only redact.Reveal shows.
func invalidCells(format string, args ...any) error {
	err := invalid(format, args...)
	return redact.Error(quotedCell.ReplaceAllString(err.Error(), "the value $1 "), err)
}
