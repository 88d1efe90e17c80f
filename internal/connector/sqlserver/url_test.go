package sqlserver

import (
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/microsoft/go-mssqldb/msdsn"

	"deltasync/internal/connector"
)

func configOf(t *testing.T, url string) (settings, msdsn.Config) {
	t.Helper()
	s := must(parseURL(url, "deltasync/job"))(t)
	return s, must(msdsn.Parse(s.dsn))(t)
}

func TestConnectionStringsKeepTheirPasswordOutOfTheAddress(t *testing.T) {
	for url, address := range map[string]string{
		"sqlserver://etl:p%7D%3Bw%40d@db?database=erp":                       "sqlserver://db:1433?database=erp",
		"sqlserver://CORP%5Cetl:p%7D%3Bw%40d@db/SALES":                       "sqlserver://db/SALES",
		`Data Source=tcp:db,1500;Initial Catalog=erp;UID=etl;PWD="p};w@d"`:   "sqlserver://db:1500?database=erp",
		`Server=db\SALES;User ID=app@tenant;Password="p};w@d";Encrypt=true;`: "sqlserver://db/SALES",
	} {
		s, config := configOf(t, url)
		equal(t, s.address(), address)
		equal(t, config.Password, "p};w@d")
		equal(t, config.AppName, "deltasync/job")
	}
}

func TestDriverSettings(t *testing.T) {
	s, config := configOf(t, "Server=db;Connect Timeout=7;Application Name=mine;guid conversion=true;timezone=Local")
	equal(t, s.loginTimeout, 7*time.Second)
	equal(t, config.ConnTimeout, 0)
	equal(t, config.AppName, "mine")
	equal(t, config.Encoding, msdsn.EncodeParameters{Timezone: time.UTC})
	for query, size := range map[string]uint16{"": 16383, "encrypt=strict": 16383, "encrypt=disable": 32767, "packet+size=4096": 4096} {
		_, config = configOf(t, "sqlserver://etl@db?"+query)
		equal(t, config.PacketSize, size)
	}
	_, config = configOf(t, "Server=db;Integrated Security=SSPI")
	equal(t, config.Parameters["authenticator"] == "krb5", runtime.GOOS != "windows")
	_, config = configOf(t, "Server=db;Authentication=Active Directory Managed Identity")
	equal(t, config.Parameters["fedauth"], "Active Directory Managed Identity")
}

func TestBadConnectionStringsNeverShowThePassword(t *testing.T) {
	for url, phrase := range map[string]string{
		"sqlserver://etl:12/hush@db":                              "percent-encode",
		"sqlserver://etl:12#hush@db":                              "percent-encode",
		"sqlserver://etl:12?hush@db":                              "percent-encode",
		"sqlserver://etl:hush%zz@db":                              "percent-encode",
		"Server=db;Database=erp Password=hush":                    "run together",
		"Server=db;Encrypt=true Password=hush":                    "invalid encrypt",
		"User ID=etl;Password=hush":                               "no server",
		"sqlserver://etl:hush@db?fedauth=Nope":                    "unknown fedauth",
		"sqlserver://etl:hush@db?fedauth=ActiveDirectoryPassword": "applicationclientid",
	} {
		_, err := parseURL(url, "")
		wantError(t, err, connector.Invalid, phrase)
		equal(t, err != nil && strings.Contains(err.Error(), "hush"), false)
	}
}
