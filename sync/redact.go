package sync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"deltasync/internal/redact"
	"deltasync/internal/table"
)

// leadingValue matches the value that an error of table.Convert starts with.
var leadingValue = regexp.MustCompile(`^(?:…|'.+?'|\S+(?: \d\d:\S+)?) (does not|would|holds|is|comes) `)

// withoutValue leaves the value out of why it does not convert.
func withoutValue(err error) error {
	text := redact.Quoted(err.Error())
	if !strings.HasPrefix(text, "NULL ") {
		text = leadingValue.ReplaceAllString(text, "the value $1 ")
	}
	return redact.Error(text, err)
}

// withoutCell leaves out of a flaw its cell, or the values that were looked up.
func withoutCell(flaw table.Flaw) error {
	text := flaw.Reason
	for _, cell := range []string{flaw.Text, strings.TrimSpace(flaw.Text)} {
		text = strings.ReplaceAll(text, " "+table.TextValue(cell).String()+" ", " the value ")
	}
	return redact.Error(redact.Keys(text), flaw)
}

// redacted is the reason as the log may show it. It has no class, since a row
// that ends the run is not to be looked into again.
func (r refusal) redacted() error {
	reason := r.reason
	if flaw, ok := errors.AsType[table.Flaw](reason); ok {
		reason = withoutCell(flaw)
	}
	return redact.Error(reason.Error(), errors.New(redact.Reveal(reason)))
}

// logValues sends the values that err leaves out to the debug log, and says so.
func (s *session) logValues(ctx context.Context, err error) error {
	full := redact.Reveal(err)
	if full == err.Error() {
		return err
	}
	s.log.DebugContext(ctx, "the error with its values", "error", s.job.nameVariables(full))
	return fmt.Errorf("%w (--log-level debug shows the values)", err)
}

// storable is the text of err for the state tables, which others may read.
func (s *session) storable(err error) string { return redact.Keys(s.job.nameVariables(err.Error())) }

// shortestSecret is the least length of a value that is looked for in any text. A
// shorter one would turn up by chance.
const shortestSecret = 4

var quotedPart = regexp.MustCompile(`"[^"]{3,}"|'[^']{3,}'`)

// nameVariables shows ${NAME} where a message has a variable's value, or quotes a
// part of it, as a server does at a syntax error.
func (j Job) nameVariables(text string) string {
	for _, name := range j.variableNames() {
		value, shown := j.Variables[name], "${"+name+"}"
		if len(value) >= shortestSecret {
			text = replaceValue(text, value, shown, "")
		}
		text = quotedPart.ReplaceAllStringFunc(text, func(part string) string {
			if strings.Contains(strings.ToLower(value), strings.ToLower(strings.Trim(part, `"'`))) {
				return part[:1] + shown + part[:1]
			}
			return part
		})
	}
	return text
}

// variableNames puts the longest value first, since it may hold another.
func (j Job) variableNames() []string {
	return slices.SortedFunc(maps.Keys(j.Variables), func(a, b string) int {
		return cmp.Or(len(j.Variables[b])-len(j.Variables[a]), cmp.Compare(a, b))
	})
}

// replaceValue also finds a value that was escaped, put on one line or folded to another case.
func replaceValue(text, value, shown, boundary string) string {
	escaped := strconv.Quote(value)
	for _, form := range []string{value, escaped[1 : len(escaped)-1], strings.Join(strings.Fields(value), " ")} {
		// A value that is not UTF-8 does not compile, and is found as it is.
		if pattern, err := regexp.Compile("(?i)" + boundary + regexp.QuoteMeta(form) + boundary); form != "" && err == nil {
			text = pattern.ReplaceAllLiteralString(text, shown)
		} else if form != "" {
			text = strings.ReplaceAll(text, form, shown)
		}
	}
	return text
}

// shownPairs are the pairs with their variables named.
func (s *session) shownPairs() []Pair {
	pairs := s.pairs.list()
	for _, name := range s.job.variableNames() {
		value, boundary := s.job.Variables[name], ""
		if len(value) < shortestSecret {
			boundary = `\b`
		}
		for i := range pairs {
			if source := &pairs[i].Source; strings.HasPrefix(*source, "{") {
				*source = replaceValue(*source, value, "${"+name+"}", boundary)
			}
		}
	}
	return pairs
}

// rewordedError is an error with another text.
type rewordedError struct {
	error
	text string
}

func (r rewordedError) Error() string { return r.text }
func (r rewordedError) Unwrap() error { return r.error }

// withVariablesNamed is err with no variable's value in its text.
func (j Job) withVariablesNamed(err error) error {
	if err == nil || len(j.Variables) == 0 {
		return err
	}
	if listed, ok := errors.AsType[*JobError](err); ok {
		named := &JobError{Job: listed.Job}
		for _, mistake := range listed.Mistakes {
			named.Mistakes = append(named.Mistakes, j.nameVariables(mistake))
		}
		return named
	}
	return rewordedError{err, j.nameVariables(err.Error())}
}
