package job

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"deltasync/internal/redact"
)

// shortestSecret is the least length of a value that is looked for in any text. A
// shorter one would turn up by chance.
const shortestSecret = 4

var quotedPart = regexp.MustCompile(`"[^"]{3,}"|'[^']{3,}'`)

// NameVariables shows ${NAME} where a message has a variable's value, or quotes a
// part of it, as a server does at a syntax error.
func (j Job) NameVariables(text string) string {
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

// rewordedError is an error with another text.
type rewordedError struct {
	error
	text string
}

func (r rewordedError) Error() string { return r.text }

func (r rewordedError) Unwrap() error { return r.error }

// WithVariablesNamed is err with no variable's value in its text.
func (j Job) WithVariablesNamed(err error) error {
	if err == nil || len(j.Variables) == 0 {
		return err
	}
	if listed, ok := errors.AsType[*Error](err); ok {
		named := &Error{Job: listed.Job}
		for _, mistake := range listed.Mistakes {
			named.Mistakes = append(named.Mistakes, j.NameVariables(mistake))
		}
		return named
	}
	return rewordedError{err, j.NameVariables(err.Error())}
}

// Storable is the text of err for the state tables, which others may read.
func (j Job) Storable(err error) string {
	return redact.Keys(j.NameVariables(err.Error()))
}

// ShowMapping names the variables in a mapping as the job file writes it.
func (j Job) ShowMapping(text string) string {
	for _, name := range j.variableNames() {
		value, boundary := j.Variables[name], ""
		if len(value) < shortestSecret {
			boundary = `\b`
		}
		if strings.HasPrefix(text, "{") {
			text = replaceValue(text, value, "${"+name+"}", boundary)
		}
	}
	return text
}
