package sqlserver

import (
	"context"
	"errors"
	"fmt"
	"go/ast"
	goparser "go/parser"
	gotoken "go/token"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	tsql "github.com/sqlc-dev/teesql/ast"
	"github.com/sqlc-dev/teesql/parser"
)

// parseTSQL asks a parser that shares nothing with the connector. That one
// takes a stray word for a label or a call, and forgives a missing parenthesis.
func parseTSQL(sql string) error {
	script, err := parser.Parse(context.Background(), strings.NewReader(sql))
	if err != nil {
		return err
	}
	if strings.Count(sql, "(") != strings.Count(sql, ")") {
		return errors.New("the parentheses do not pair up")
	}
	calls := strings.Count(sql, "EXEC ")
	for _, batch := range script.Batches {
		for _, statement := range batch.Statements {
			if _, call := statement.(*tsql.ExecuteStatement); call {
				calls--
			}
			if _, label := statement.(*tsql.LabelStatement); label || calls < 0 {
				return errors.New("a stray word")
			}
		}
	}
	return nil
}

func TestTheParserRefusesBadTSQL(t *testing.T) {
	for _, sql := range []string{
		"SELECT a, FROM t", "SELEC a", "SELECT a b c FROM t", "SELECT a FROM t LIMIT 1", "CREATE TABLE t (a int", "DELETE FROM t WHERE a IN ()",
		"SELECT " + hole + " FROM " + hole + " WHERE a = = 1",
	} {
		if parseTemplate(sql) == nil {
			t.Errorf("%s was accepted", sql)
		}
	}
}

// hole stands for a part of a statement that is known only at run time.
const hole = "\x00"

// fillings are what a hole may be. Most are a name.
var fillings = []string{"x", "", " FROM x", "x int", " (1)", "x = 1", "SELECT 1 AS x", "ON"}

// parseTemplate succeeds if the text parses with up to three holes that are not names.
func parseTemplate(template string) error {
	var try func(sql string, others int) bool
	try = func(sql string, others int) bool {
		if others == 0 || !strings.Contains(sql, hole) {
			return parseTSQL(strings.ReplaceAll(sql, hole, fillings[0])) == nil
		}
		return try(strings.Replace(sql, hole, fillings[0], 1), others) ||
			slices.ContainsFunc(fillings[1:], func(f string) bool { return try(strings.Replace(sql, hole, f, 1), others-1) })
	}
	for others := range 4 {
		if try(template, others) {
			return nil
		}
	}
	return parseTSQL(strings.ReplaceAll(template, hole, fillings[0]))
}

var (
	startsStatement = regexp.MustCompile(`^(\x00*;)?\s*(SELECT|INSERT|UPDATE|DELETE|MERGE|CREATE|ALTER|DROP|EXEC|DECLARE|SET|GRANT)\s`)
	namesARight     = regexp.MustCompile(`^[A-Z ]+$`)
	numberVerb      = regexp.MustCompile(`%(\[\d\])?d`)
	textVerb        = regexp.MustCompile(`%(\[\d\])?[sv]|\{\w+\}`)
)

// statementsIn returns each string in a package that starts like a statement, by its place.
func statementsIn(t *testing.T, dir string) map[string]string {
	positions, constants := gotoken.NewFileSet(), map[string]ast.Expr{}
	var files []*ast.File
	for _, name := range must(filepath.Glob(filepath.Join(dir, "*.go")))(t) {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		file := must(goparser.ParseFile(positions, name, nil, 0))(t)
		files = append(files, file)
		for _, declaration := range file.Decls {
			if d, ok := declaration.(*ast.GenDecl); ok && d.Tok == gotoken.CONST {
				for _, spec := range d.Specs {
					for i, value := range spec.(*ast.ValueSpec).Values {
						constants[spec.(*ast.ValueSpec).Names[i].Name] = value
					}
				}
			}
		}
	}
	statements, parts := map[string]string{}, map[ast.Node]bool{}
	for _, file := range files {
		for node := range ast.Preorder(file) {
			expression, _ := node.(ast.Expr)
			if sum, ok := node.(*ast.BinaryExpr); ok && sum.Op == gotoken.ADD {
				parts[sum.X], parts[sum.Y] = true, true
			}
			if _, named := node.(*ast.Ident); named || parts[node] {
				continue
			}
			text, place := folded(expression, constants), positions.Position(node.Pos()).String()
			if startsStatement.MatchString(text) && !namesARight.MatchString(text) {
				text = textVerb.ReplaceAllString(numberVerb.ReplaceAllString(text, "1"), hole)
				statements[place] = strings.NewReplacer("?", "@p", "%%", "%").Replace(strings.TrimLeft(text, hole+"; "))
			}
		}
	}
	return statements
}

func folded(expression ast.Expr, constants map[string]ast.Expr) string {
	switch e := expression.(type) {
	case *ast.BasicLit:
		if text, err := strconv.Unquote(e.Value); err == nil {
			return text
		}
	case *ast.BinaryExpr:
		if e.Op == gotoken.ADD {
			return folded(e.X, constants) + folded(e.Y, constants)
		}
	case *ast.Ident:
		if value, ok := constants[e.Name]; ok {
			return folded(value, constants)
		}
	}
	return hole
}

// This finds statements in the source code, so a new one needs no line here. What
// is put together at run time is parsed whole by each tdsListener that gets it.
func TestEveryStatementInTheSourceIsTSQL(t *testing.T) {
	for dir, known := range map[string][]string{".": {"cdc.lsn_time_mapping", "CHANGE_TRACKING_CURRENT_VERSION"}, "../../state": {"CREATE TABLE", "UPDATE "}} {
		statements := statementsIn(t, dir)
		for place, template := range statements {
			if err := parseTemplate(template); err != nil {
				t.Errorf("%s: %v\n%s", place, err, strings.ReplaceAll(template, hole, "…"))
			}
		}
		for _, phrase := range known {
			equal(t, strings.Contains(fmt.Sprint(statements), phrase), true)
		}
		t.Logf("%d statements in %s", len(statements), dir)
	}
}
