package jobfile

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
)

// reference matches $${, ${NAME}, and a ${ that is neither.
var reference = regexp.MustCompile(`\$\$\{|\$\{(?:[A-Za-z_][A-Za-z0-9_]*\})?`)

// noteVariable returns what records the variables of a setting that messages may
// quote. A URL is never shown, and a name must be.
func (d *decoder) noteVariable(path string) func(name, value string) {
	quoted := slices.Contains([]string{"query", "where", "keep_where", "when", "sql", "value", "source", "destination"}, path[strings.LastIndex(path, ".")+1:])
	return func(name, value string) {
		if !quoted {
			return
		}
		if d.variables == nil {
			d.variables = map[string]string{}
		}
		d.variables[name] = value
	}
}

// expand replaces each ${NAME} in text. What the environment gives is not
// looked at again, so a password may hold any characters.
func expand(text string, note func(name, value string)) (expanded string, problems []error) {
	size := len(text)
	expanded = reference.ReplaceAllStringFunc(text, func(match string) string {
		switch match {
		case "$${":
			return "${"
		case "${":
			problems = append(problems, errors.New("has a ${ that does not start a ${NAME}; write $${ for the two characters themselves"))
			return ""
		}
		name := match[len("${") : len(match)-len("}")]
		value, ok := os.LookupEnv(name)
		if !ok {
			problems = append(problems, fmt.Errorf("needs the environment variable %s, which is not set", name))
		}
		note(name, value)
		if size += len(value); size > maxFileBytes {
			return ""
		}
		return value
	})
	if size > maxFileBytes {
		problems = append(problems, fmt.Errorf("grows to over the limit of %d MiB with its variables; shorten them", maxFileBytes>>20))
	}
	return expanded, problems
}
