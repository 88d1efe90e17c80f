// Package redact keeps the values of rows out of errors.
//
// An error is shown at three depths. Its own text, for the log, may name a row's
// key but no other value. Reveal adds the values, for the rejects file and the
// debug log. Keys takes the key out, for the state tables and the status page.
package redact

import (
	"errors"
	"regexp"
	"strings"
)

// Mark stands where something was left out.
const Mark = "…"

// withholder is an error whose text leaves out values that it knows.
type withholder interface {
	error
	WithValues() string
}

type redacted struct {
	text string
	full error
}

func (r redacted) Error() string      { return r.text }
func (r redacted) WithValues() string { return r.full.Error() }
func (r redacted) Unwrap() error      { return r.full }

// Error returns an error that reads as text, and that Reveal shows as full.
func Error(text string, full error) error { return redacted{text, full} }

// Reveal returns the text of err with the values that it left out.
func Reveal(err error) string {
	if w, ok := errors.AsType[withholder](err); ok {
		return strings.Replace(err.Error(), w.Error(), w.WithValues(), 1)
	}
	return err.Error()
}

const quoted = `"(?:[^"\\]|\\.)*"…?`

var (
	quotedText   = regexp.MustCompile(quoted)
	labelled     = regexp.MustCompile(`=(?:` + quoted + `|[^\s,;]*[^\s,;:)](?: \d\d:[\d:.+-]*\d)?)`)
	unquotedPart = regexp.MustCompile(`^=(?:true|false|[^/\\]*\d[^/\\]*)$`)
	firstWords   = regexp.MustCompile(`^[\pL /]*`)
)

// Keys takes the values out of each label in text, as in A=1, B="x". Paths such as
// year=2025/a.csv and settings such as sslmode=disable stay.
func Keys(text string) string {
	return labelled.ReplaceAllStringFunc(text, func(value string) string {
		if value[1] == '"' || unquotedPart.MatchString(value) {
			return "=" + Mark
		}
		return value
	})
}

// Quoted takes out all that text has in double quotes.
func Quoted(text string) string { return quotedText.ReplaceAllLiteralString(text, Mark) }

// Message cuts a server's message before the first quote, digit or colon, where a
// value may start.
func Message(text string) string {
	words := firstWords.FindString(text)
	if words == text {
		return text
	}
	return strings.TrimSpace(strings.TrimSpace(words) + " " + Mark)
}
