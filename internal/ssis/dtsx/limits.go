package dtsx

import (
	"encoding/xml"
	"fmt"
)

// The limits of one file. They lie far above what the designer can work with.
const (
	maxFileBytes   = 64 << 20
	maxElements    = 250_000
	maxTasks       = 5_000
	maxXMLDepth    = 200
	maxParentheses = 200
)

// limitError names the limit that a file is over.
type limitError struct {
	limit int
	of    string
}

func (e limitError) Error() string {
	return fmt.Sprintf("it is over the limit of %d %s; split or simplify it in the designer", e.limit, e.of)
}

// limited passes on a file's tokens until they are over a limit.
type limited struct {
	from                   xml.TokenReader
	elements, tasks, depth int
}

func (l *limited) Token() (xml.Token, error) {
	token, err := l.from.Token()
	parentheses := 0
	switch t := token.(type) {
	case xml.StartElement:
		l.elements, l.depth = l.elements+1, l.depth+1
		if t.Name.Local == "Executable" || t.Name.Local == "EventHandler" || t.Name.Local == "component" {
			l.tasks++
		}
		for _, attribute := range t.Attr {
			parentheses = max(parentheses, nesting(attribute.Value))
		}
	case xml.EndElement:
		l.depth--
	case xml.CharData:
		parentheses = nesting(string(t))
	}
	switch {
	case l.elements > maxElements:
		return nil, limitError{maxElements, "XML elements"}
	case l.tasks > maxTasks:
		return nil, limitError{maxTasks, "tasks and components"}
	case l.depth > maxXMLDepth:
		return nil, limitError{maxXMLDepth, "nested XML elements"}
	case parentheses > maxParentheses:
		return nil, limitError{maxParentheses, "nested parentheses"}
	}
	return token, err
}

// nesting is the most parentheses that are open at once in text.
func nesting(text string) (most int) {
	open := 0
	for i := range len(text) {
		switch text[i] {
		case '(':
			open++
			most = max(most, open)
		case ')':
			open = max(open-1, 0)
		}
	}
	return most
}
