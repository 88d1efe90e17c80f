package expr

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
)

// Kind is what a token or a Node is.
type Kind int

// The kinds of Node. Text holds the lineage, the name, the operator or the literal.
const (
	Column Kind = iota
	Variable
	Operator
	Call
	cast
	stringLiteral
	numberLiteral
	// word is a name that is not called: TRUE, or a type.
	word
)

type token struct {
	kind Kind
	text string
}

// Each form has one ^ at its very start. With one in each alternative, a form
// that does not match would search all the rest of the text.
var tokenForms = []struct {
	kind Kind
	form *regexp.Regexp
}{
	// A lineage is a path of names, and one of those may be a GUID in braces.
	{Column, regexp.MustCompile(`^#(?:\{((?:[^{}]|\{[^{}]*\})*)\}|(\d+))`)},
	{Variable, regexp.MustCompile(`^@(?:\[([^\]]*)\]|([\pL\pN_$]+(?:::[\pL\pN_$]+)?))`)},
	{stringLiteral, regexp.MustCompile(`(?s)^"((?:[^"\\]|\\.)*)"`)},
	{numberLiteral, regexp.MustCompile(`^(\.?\d(?:[eE][-+]|[\w.])*)`)},
	{word, regexp.MustCompile(`^(?:\[([^\]]*)\]|([\pL_][\pL\pN_]*))`)},
	{Operator, regexp.MustCompile(`^(&&|\|\||[=!<>]=|[-+*/%<>!~&|^?:(),=])`)},
}

func lex(text string) (tokens []token, err error) {
next:
	for rest := strings.TrimSpace(text); rest != "" && len(tokens) <= mostTokens; {
		for _, f := range tokenForms {
			match := f.form.FindStringSubmatch(rest)
			if match == nil {
				continue
			}
			t := token{f.kind, strings.Join(match[1:], "")}
			if t.kind == stringLiteral {
				if t.text, err = unescape(t.text); err != nil {
					return nil, err
				}
			}
			tokens, rest = append(tokens, t), strings.TrimSpace(rest[len(match[0]):])
			continue next
		}
		return nil, fmt.Errorf("it cannot be read, %d characters from its end", len([]rune(rest)))
	}
	return tokens, nil
}

var (
	escapes = regexp.MustCompile(`(?s)\\(x[0-9A-Fa-f]{4}|.)`)
	escaped = map[string]string{"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v", `"`: `"`, `\`: `\`}
)

func unescape(literal string) (text string, err error) {
	text = escapes.ReplaceAllStringFunc(literal, func(match string) string {
		if character, ok := escaped[match[1:]]; ok {
			return character
		}
		code, bad := strconv.ParseUint(strings.TrimPrefix(match, `\x`), 16, 16)
		if bad != nil || code == 0 || code >= 0xFFFD || utf16.IsSurrogate(rune(code)) {
			err = errors.New("a string has an escape that stands for no whole character")
		}
		return string(rune(code))
	})
	return text, err
}
