package sqlserver

import (
	"fmt"
	"slices"
	"strings"

	mssql "github.com/microsoft/go-mssqldb"
	"github.com/microsoft/go-mssqldb/azuread"
	"github.com/microsoft/go-mssqldb/msdsn"
)

// connector returns what logs one session in.
func (s settings) connector() (*mssql.Connector, error) {
	if s.tokens == nil {
		return azuread.NewConnector(s.dsn)
	}
	config, err := msdsn.Parse(s.dsn)
	if err != nil {
		return nil, err
	}
	return mssql.NewActiveDirectoryTokenConnector(config, mssql.FedAuthADALWorkflowPassword, s.tokens.get)
}

// explainLogin classifies the error of a login, and adds the remedy for one of
// encryption. The driver keeps only the text of those.
func explainLogin(err, lost error) error {
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(err.Error(), p) })
	}
	failure := classify(err, lost)
	switch {
	case says("server does not support encryption"):
		return invalidf("%v; give the server a certificate, or add encrypt=false to the connection string to send the password and the rows in the clear", failure)
	case !says("TLS Handshake"):
		return failure
	case says("negative serial number"):
		return invalidf("%v; run this program with GODEBUG=x509negativeserial=1", failure)
	case says("failed to verify certificate"):
		return invalidf("%v; in the connection string, name its issuer's file with certificate= or its host with hostNameInCertificate=, "+
			"or add TrustServerCertificate=true to encrypt without this check", failure)
	case says("doesn't match the provided certificate"):
		return invalidf("%v", failure)
	}
	// A server that can sign only with SHA-1 says so, or just hangs up.
	return fmt.Errorf("%w; if this is SQL Server 2016 with the SHA-1 certificate that it made itself, give it a newer one, or set GODEBUG=tlssha1=1", failure)
}
