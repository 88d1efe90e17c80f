package tsql

import (
	"strings"
)

var statementStarts = []string{
	"SELECT", "INSERT", "UPDATE", "DELETE", "MERGE", "TRUNCATE", "DROP", "CREATE", "ALTER", "DECLARE", "SET", "EXEC", "EXECUTE",
	"DBCC", "PRINT", "USE", "IF", "ELSE", "WHILE", "BEGIN", "END", "COMMIT", "ROLLBACK", "RETURN", "GOTO",
}

// Statements cuts a batch at semicolons, at GO, and at each word that may start a
// statement. One that holds another, such as INSERT … SELECT, comes in pieces.
func (tokens Tokens) Statements() (all []Tokens) {
	var current Tokens
	for i, t := range tokens {
		outermost := t.Depth == tokens[0].Depth
		separates := outermost && (t.Is(";") || tokens.isGo(i))
		continues := t.Is("SET") && current.at(0).Is("UPDATE") && current.Index("SET") < 0 ||
			t.Is("END") && tokens.at(i-1).Depth > t.Depth && current.Index("CASE") >= 0 ||
			current.at(0).Is("WITH", "MERGE") || t.Is("IF") && tokens.at(i-1).Is("TABLE") ||
			t.Is("DELETE", "UPDATE") && tokens.at(i-1).Is("ON")
		if len(current) > 0 && (separates || outermost && t.Is(statementStarts...) && !continues) {
			all, current = append(all, current), nil
		}
		if !separates {
			current = append(current, t)
		}
	}
	if len(current) > 0 {
		all = append(all, current)
	}
	return all
}

func (tokens Tokens) isGo(i int) bool {
	startsLine := func(i int) bool { return i == 0 || i == len(tokens) || strings.Contains(tokens[i].Space, "\n") }
	return tokens[i].Is("GO") && startsLine(i) && startsLine(i+1)
}

// Emptying reads TRUNCATE TABLE t, or DELETE FROM t with a WHERE clause or none.
func (tokens Tokens) Emptying() (table Name, where Tokens, ok bool) {
	if !tokens.at(0).Is("TRUNCATE", "DELETE") {
		return nil, nil, false
	}
	rest := tokens[1:]
	if rest.at(0).Is("TABLE", "FROM") {
		rest = rest[1:]
	}
	table, rest = rest.cutName()
	if len(rest) > 1 && rest[0].Is("WHERE") {
		return table, rest[1:], table != nil
	}
	return table, nil, table != nil && len(rest) == 0
}

// Cast reads CAST(column AS type) and CONVERT(type, column).
func (tokens Tokens) Cast() (column Name, to Tokens) {
	if len(tokens) < 4 || !tokens[1].Is("(") || tokens.Index(")") != len(tokens)-1 {
		return nil, nil
	}
	switch inner := tokens[1:].Bare(); {
	case tokens[0].Is("CAST"):
		value, to, _ := inner.Cut("AS")
		return value.Name(), to
	case tokens[0].Is("CONVERT"):
		to, value, _ := inner.Cut(",")
		return value.Name(), to
	}
	return nil, nil
}
