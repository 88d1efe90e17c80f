package expr

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"deltasync/internal/secret"
)

// Translator turns expressions into the SQL of one source.
type Translator struct {
	Dialect
	// ColumnOf and VariableOf give the values that an expression refers to.
	ColumnOf   func(lineage string) (Value, error)
	VariableOf func(name string) (Value, error)
	// Truncate makes a cast cut text that is too long, where SSIS would otherwise fail.
	Truncate bool
}

// mostSQL stops columns that are derived from each other from doubling without end.
const mostSQL = 32 << 10

// Translate parses and translates an expression.
func (t Translator) Translate(text string) (Value, error) {
	n, err := Parse(text)
	if err != nil {
		return Value{}, err
	}
	return t.Value(n)
}

// Value translates an expression.
func (t Translator) Value(n *Node) (Value, error) {
	if column, standIn, ok := n.replacesNull(); ok {
		n = &Node{Kind: Call, Text: "REPLACENULL", Args: []*Node{column, standIn}}
	}
	args := make([]Value, len(n.Args))
	for i, arg := range n.Args {
		var err error
		if args[i], err = t.Value(arg); err != nil {
			return Value{}, err
		}
	}
	v, err := t.apply(n, args)
	if len(v.SQL) > mostSQL {
		return Value{}, errors.New("its SQL would be too long")
	}
	return v, err
}

// replacesNull recognises ISNULL(a) ? b : a, and !ISNULL(a) ? a : b.
func (n *Node) replacesNull() (a, b *Node, ok bool) {
	if !n.Is("?") {
		return nil, nil, false
	}
	test, b, a := n.Args[0], n.Args[1], n.Args[2]
	if test.Is("!") {
		test, a, b = test.Args[0], b, a
	}
	return a, b, test.Is("ISNULL") && len(test.Args) == 1 && test.Args[0].equal(a)
}

func (t Translator) apply(n *Node, args []Value) (Value, error) {
	switch {
	case n.Kind == Column:
		return t.ColumnOf(n.Text)
	case n.Kind == Variable:
		return t.VariableOf(n.Text)
	case n.Kind == stringLiteral && secret.InText(n.Text):
		return Value{}, errPassword
	case n.Kind == stringLiteral:
		return t.Text(n.Text), nil
	case n.Kind == numberLiteral:
		return ParseNumber(n.Text)
	case n.Kind == word && (strings.EqualFold(n.Text, "true") || strings.EqualFold(n.Text, "false")):
		return Truth(strings.EqualFold(n.Text, "true")), nil
	case n.Kind == word:
		return Value{}, errors.New("it names a column without its lineage, as only a package that the designer has not saved does")
	case n.Kind == cast && args[0].Type.Class == Boolean && n.to.Class == Integer:
		return derived(n.to, choice(args[0], "-1", "0"), args[0]), nil
	case n.Kind == cast:
		return t.Convert(args[0], n.to, t.Truncate), nil
	case n.Is("NULL"):
		return t.Null(n.to), nil
	case n.Kind == Call:
		return t.call(n.Text, args)
	}
	return t.operate(n.Text, args)
}

var (
	integerForm = regexp.MustCompile(`^(-?\d+)[uU]?([lL]?)$`)
	decimalForm = regexp.MustCompile(`^-?(\d*)\.(\d*)$`)
	floatForm   = regexp.MustCompile(`^-?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$`)
)

// ParseNumber reads a numeric literal.
func ParseNumber(text string) (Value, error) {
	if match := integerForm.FindStringSubmatch(text); match != nil {
		if n, err := strconv.ParseInt(match[1], 10, 64); err == nil && match[2] != "" {
			return Number(strconv.FormatInt(n, 10), int64Type), nil
		} else if err == nil {
			return Int(n), nil
		}
	}
	if match := decimalForm.FindStringSubmatch(text); match != nil && len(match[1]+match[2]) > 0 {
		return Number(text, Type{Class: Decimal, Size: len(match[1] + match[2]), Scale: len(match[2])}), nil
	}
	if floatForm.MatchString(text) {
		return Number(text, floatType), nil
	}
	return Value{}, fmt.Errorf("the number %s has a form that is not translated", text)
}

var errPassword = errors.New("one of its strings seems to hold a password")

// IsPasswordFor reports whether v is a constant text, and the column's name is
// that of a secret.
func (v Value) IsPasswordFor(column string) bool {
	return v.Type.Class == Text && v.Constant != nil && *v.Constant != "" && secret.Ends(column)
}
