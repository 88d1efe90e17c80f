package dtsx

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Connection is a connection manager.
type Connection struct {
	RefID string `xml:"refId,attr"`
	ID    string `xml:"DTSID,attr"`
	Name  string `xml:"ObjectName,attr"`
	// Type is OLEDB, FLATFILE, EXCEL, CACHE, ADO.NET:… and so on.
	Type        string   `xml:"CreationName,attr"`
	Expressions []Named  `xml:"PropertyExpression"`
	Settings    Settings `xml:"ObjectData>ConnectionManager"`
}

// Settings say where a connection leads. All but Text are for flat files.
type Settings struct {
	// Text is a path, or a connection string that may hold a password.
	Text string `xml:"ConnectionString,attr"`

	Format     string  `xml:"Format,attr"`
	Unicode    bool    `xml:"Unicode,attr"`
	CodePage   int     `xml:"CodePage,attr"`
	Qualifier  Escaped `xml:"TextQualifier,attr"`
	HasHeader  bool    `xml:"ColumnNamesInFirstDataRow,attr"`
	TitleRows  int     `xml:"HeaderRowsToSkip,attr"`
	TitleEnd   Escaped `xml:"HeaderRowDelimiter,attr"`
	RowsToSkip int     `xml:"DataRowsToSkip,attr"`
	Columns    []struct {
		Name      string  `xml:"ObjectName,attr"`
		Delimiter Escaped `xml:"ColumnDelimiter,attr"`
		Width     int     `xml:"ColumnWidth,attr"`
	} `xml:"FlatFileColumns>FlatFileColumn"`
}

// Escaped is text in which _x0009_ stands for a tab.
type Escaped string

var escape = regexp.MustCompile(`_x[0-9A-Fa-f]{4}_`)

func (e Escaped) String() string {
	return escape.ReplaceAllStringFunc(string(e), func(match string) string {
		code, _ := strconv.ParseUint(match[2:6], 16, 16) // the pattern admits only four hex digits
		return string(rune(code))
	})
}

// setting matches name=value, where a quoted value may hold semicolons.
var setting = regexp.MustCompile(`([^=;]+)=\s*("(?:[^"]|"")*"?|'(?:[^']|'')*'?|\{(?:[^}]|\}\})*\}?|[^;]*)`)

// Setting returns the value in a connection string of the first of these names,
// which are in lower case.
func Setting(connectionString string, names ...string) string {
	for _, match := range setting.FindAllStringSubmatch(connectionString, -1) {
		if !slices.Contains(names, strings.ToLower(strings.TrimSpace(match[1]))) {
			continue
		}
		value := strings.TrimSpace(match[2])
		if len(value) >= 2 && strings.ContainsAny(value[:1], `"'{`) {
			return value[1 : len(value)-1]
		}
		return value
	}
	return ""
}
