// Package open picks the connector for a URL.
package open

import (
	"context"
	"errors"
	"regexp"

	"deltasync/internal/connector"
	"deltasync/internal/connector/postgres"
	"deltasync/internal/connector/sqlite"
	"deltasync/internal/connector/sqlserver"
	"deltasync/internal/secret"
)

// adoString is a list of settings, in any order, of which one names the server.
const adoString = `(?is)^(odbc:)?([\w\s]+=.*;)?\s*(server|data source|addr|address|network address)\s*=`

// connectors holds one line for each database: the URLs it takes, and its Open.
var connectors = []struct {
	form *regexp.Regexp
	open func(context.Context, string, connector.Options) (connector.Database, error)
}{
	{regexp.MustCompile(`^sqlserver://|` + adoString), sqlserver.Open},
	{regexp.MustCompile(`^postgres(ql)?://`), postgres.Open},
	{regexp.MustCompile(`(?i)^sqlite:`), sqlite.Open},
}

// The URL stays out of this message, since it may hold a password anywhere.
var errUnknownForm = errors.New("the URL names no database that deltasync knows; write " +
	"sqlserver://user:password@host:1433?database=name (or Server=host;Database=name;…), " +
	"postgres://user:password@host:5432/name or sqlite:path/to/file.db")

var errStrayPassword = errors.New("the URL seems to have a password in the wrong place; write user:password@host with a plain colon, " +
	"or start the settings with ? and join them with &. A SQLite URL takes only a path")

// Database opens the database that url leads to.
func Database(ctx context.Context, url string, options connector.Options) (connector.Database, error) {
	if secret.StrayInURL(url) {
		return nil, &connector.Error{Class: connector.Invalid, Err: errStrayPassword}
	}
	for _, c := range connectors {
		if c.form.MatchString(url) {
			return c.open(ctx, url, options)
		}
	}
	return nil, &connector.Error{Class: connector.Invalid, Err: errUnknownForm}
}
