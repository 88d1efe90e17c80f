// Package tsql reads as much T-SQL as the SQL Server connector and the SSIS importer
// need: its tokens, the shape of a plain SELECT, and the tables that a statement changes.
package tsql

import (
	"regexp"
	"slices"
	"strings"
)

// Token is a word, a quoted name, a string or a mark.
type Token struct {
	Text string
	// Space is the white space and the comments before it.
	Space string
	// Depth counts the parentheses and CASEs around it.
	Depth int
}

// Tokens is a piece of SQL.
type Tokens []Token

var tokenForm = regexp.MustCompile(`^(?s:[Nn]?'(?:[^']|'')*'?|\[(?:[^\]]|\]\])*\]?|"(?:[^"]|"")*"?|[\w@#$[:^ascii:]]+|[<>!]=|<>|.)`)

// Scan cuts SQL into tokens, without the semicolons at its ends.
func Scan(sql string) Tokens {
	var tokens Tokens
	depth, cases := 0, 0
	for {
		space := sql[:spaceAt(sql)]
		if sql = sql[len(space):]; sql == "" {
			break
		}
		t := Token{Text: tokenForm.FindString(sql), Space: space}
		sql = sql[len(t.Text):]
		if t.Is("END") && cases > 0 {
			depth, cases = depth-1, cases-1
		} else if t.Is(")") {
			depth--
		}
		t.Depth = depth
		if t.Is("CASE") {
			depth, cases = depth+1, cases+1
		} else if t.Is("(") {
			depth++
		}
		if len(tokens) > 0 || !t.Is(";") {
			tokens = append(tokens, t)
		}
	}
	for len(tokens) > 0 && tokens[len(tokens)-1].Is(";") {
		tokens = tokens[:len(tokens)-1]
	}
	return tokens
}

// spaceAt returns the length of the space and comments that start s. Comments nest.
func spaceAt(s string) int {
	i, open := 0, 0
	for i < len(s) {
		switch rest := s[i:]; {
		case strings.HasPrefix(rest, "/*"):
			i, open = i+2, open+1
		case open > 0 && strings.HasPrefix(rest, "*/"):
			i, open = i+2, open-1
		case open > 0, s[i] <= ' ':
			i++
		case strings.HasPrefix(rest, "--"):
			comment, _, _ := strings.Cut(rest, "\n")
			i += len(comment)
		default:
			return i
		}
	}
	return i
}

// Is reports whether t is one of these keywords or marks.
func (t Token) Is(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(t.Text, word) })
}

// IsString reports whether t is a string literal.
func (t Token) IsString() bool { return strings.HasPrefix(strings.TrimLeft(t.Text, "Nn"), "'") }

var plainName = regexp.MustCompile(`^[A-Za-z_#[:^ascii:]][\w@#$[:^ascii:]]*$`)

// Name returns the name that t is, without its quotes.
func (t Token) Name() (string, bool) {
	if last := len(t.Text) - 1; last > 1 && (t.Text[0] == '[' && t.Text[last] == ']' || t.Text[0] == '"' && t.Text[last] == '"') {
		closer := t.Text[last:]
		return strings.ReplaceAll(t.Text[1:last], closer+closer, closer), true
	}
	return t.Text, plainName.MatchString(t.Text) && !t.Is(keywords...)
}

// keywords are those that could be taken for a column or an alias.
var keywords = strings.Fields(`SELECT FROM WHERE AS ON AND OR NOT NULL IS IN LIKE BETWEEN EXISTS CASE END WITH
	JOIN LEFT RIGHT INNER OUTER FULL CROSS SET TOP DISTINCT ALL ORDER
	CURRENT_TIMESTAMP CURRENT_USER SESSION_USER SYSTEM_USER USER`)

// String returns the SQL without its comments, which may hold anything.
func (tokens Tokens) String() string {
	var sql strings.Builder
	for i, t := range tokens {
		switch lastLine := t.Space[strings.LastIndex(t.Space, "\n")+1:]; {
		case i == 0 || t.Space == "":
		case len(lastLine) == len(t.Space):
			sql.WriteString(" ")
		case strings.TrimSpace(lastLine) == "" && lastLine != "":
			sql.WriteString("\n  ")
		default:
			sql.WriteString("\n")
		}
		sql.WriteString(t.Text)
	}
	return sql.String()
}

// Verbatim returns the SQL as it was written, from its first token to its last.
func (tokens Tokens) Verbatim() string {
	var sql strings.Builder
	for i, t := range tokens {
		if i > 0 {
			sql.WriteString(t.Space)
		}
		sql.WriteString(t.Text)
	}
	return sql.String()
}

// Has reports whether one of these words is there, at any depth.
func (tokens Tokens) Has(words ...string) bool {
	return slices.ContainsFunc(tokens, func(t Token) bool { return t.Is(words...) })
}

// at returns the token at i, or an empty one.
func (tokens Tokens) at(i int) Token {
	if i < 0 || i >= len(tokens) {
		return Token{}
	}
	return tokens[i]
}

// Index finds one of these words outside parentheses, or returns -1.
func (tokens Tokens) Index(words ...string) int {
	return slices.IndexFunc(tokens, func(t Token) bool { return t.Depth == tokens[0].Depth && t.Is(words...) })
}

// Cut returns what is before and after one of these words, outside parentheses.
func (tokens Tokens) Cut(words ...string) (before, after Tokens, found bool) {
	if i := tokens.Index(words...); i >= 0 {
		return tokens[:i], tokens[i+1:], true
	}
	return tokens, nil, false
}

// Bare returns the tokens without parentheses that enclose them all.
func (tokens Tokens) Bare() Tokens {
	for len(tokens) > 2 && tokens[0].Is("(") && tokens.Index(")") == len(tokens)-1 {
		tokens = tokens[1 : len(tokens)-1]
	}
	return tokens
}

// Conjuncts returns the conditions that AND joins.
func (tokens Tokens) Conjuncts() (all []Tokens) {
	if len(tokens) == 0 {
		return nil
	}
	bare := tokens.Bare()
	if bare.Index("OR") >= 0 {
		return []Tokens{bare}
	}
	start, between := 0, false
	for i, t := range bare {
		switch {
		case t.Depth != bare[0].Depth:
		case t.Is("BETWEEN"):
			between = true
		case t.Is("AND") && between:
			between = false
		case t.Is("AND"):
			all, start = append(all, bare[start:i].Conjuncts()...), i+1
		}
	}
	if start == 0 {
		return []Tokens{bare}
	}
	return append(all, bare[start:].Conjuncts()...)
}

// All joins conditions with AND.
func All(conditions []Tokens) string {
	parts := make([]string, len(conditions))
	for i, c := range conditions {
		if parts[i] = c.String(); len(conditions) > 1 && c.Index("OR") >= 0 {
			parts[i] = "(" + parts[i] + ")"
		}
	}
	return strings.Join(parts, " AND ")
}
