package sqlserver

import (
	"cmp"
	"errors"
	"maps"
	"net"
	"net/url"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/microsoft/go-mssqldb/azuread"
	_ "github.com/microsoft/go-mssqldb/integratedauth/krb5" // registers authenticator=krb5
	"github.com/microsoft/go-mssqldb/msdsn"

	"deltasync/internal/secret"
)

const (
	largestPacket    = 32767
	largestTLSPacket = 16383
	// loginPacket is the most that a server takes until it has agreed to more.
	loginPacket  = 4096
	loginTimeout = 30 * time.Second
)

// settings are what a connection string says.
type settings struct {
	// dsn is for the driver, and holds the password.
	dsn      string
	server   string
	database string
	// language is empty for the login's own.
	language     string
	loginTimeout time.Duration
	// tokens is nil unless the connections share a token of Entra ID.
	tokens *entraTokens
}

func (s settings) address() string {
	if s.database == "" {
		return "sqlserver://" + s.server
	}
	return "sqlserver://" + s.server + "?database=" + s.database
}

// parseURL reads a sqlserver:// URL or an ADO connection string. Its errors
// quote nothing, since in a malformed string any part may be the password.
func parseURL(text, application string) (settings, error) {
	if err := checkEscaping(text); err != nil {
		return settings{}, err
	}
	config, err := msdsn.Parse(text)
	if err != nil {
		return settings{}, badURL(unquoted(err))
	}
	if runsTogether(config) {
		return settings{}, badURL("two settings run together; put ; between them, or & in a URL")
	}
	if config.Parameters[msdsn.Server] == "" {
		return settings{}, badURL("it names no server; write sqlserver://user:password@host:1433?database=name")
	}
	s := settings{
		dsn:          odbcString(driverParameters(config, application)),
		server:       serverOf(config),
		database:     config.Database,
		language:     cmp.Or(config.Parameters["language"], config.Parameters["current language"]),
		loginTimeout: cmp.Or(config.ConnTimeout, loginTimeout),
	}
	if _, err := azuread.NewConnector(s.dsn); err != nil {
		return settings{}, badURL(entraProblem(err))
	}
	s.tokens = newEntraTokens(config.Parameters)
	return s, nil
}

func badURL(why string) error { return invalidf("bad SQL Server connection string: %s", why) }

// checkEscaping finds a password whose punctuation would turn part of it into
// the host, the instance or a setting, all of which get printed.
func checkEscaping(text string) error {
	if !strings.HasPrefix(text, "sqlserver://") {
		return nil
	}
	u, err := url.Parse(text)
	if err == nil {
		var query url.Values
		query, err = url.ParseQuery(u.RawQuery)
		names := strings.Join(slices.Collect(maps.Keys(query)), "")
		if u.Fragment != "" || strings.Contains(u.Path+names, "@") {
			err = errors.New("stray punctuation")
		}
	}
	if err != nil {
		return badURL("it is not a valid URL; percent-encode any @ : / ? # ; or % in the user, password and settings")
	}
	return nil
}

func runsTogether(config msdsn.Config) bool {
	for name, value := range config.Parameters {
		if name != msdsn.Password && secret.SetsPassword(value) {
			return true
		}
	}
	return strings.ContainsAny(config.Host, " =@")
}

// unquoted is the driver's complaint, up to the first value that it quotes.
func unquoted(err error) string {
	text := err.Error()
	if i := strings.IndexAny(text, `'"`); i >= 0 {
		text = text[:i]
	}
	return strings.TrimSpace(text)
}

func entraProblem(err error) string {
	if strings.HasPrefix(err.Error(), "Invalid federated authentication type") {
		return "unknown fedauth; use ActiveDirectoryDefault, ActiveDirectoryManagedIdentity or another of the driver's modes"
	}
	return oneLine(err.Error())
}

func driverParameters(config msdsn.Config, application string) map[string]string {
	p := maps.Clone(config.Parameters)
	fallback := func(name, value string) {
		if _, set := p[name]; !set && value != "" {
			p[name] = value
		}
	}
	fallback(msdsn.AppName, application)
	fallback(msdsn.Encrypt, cmp.Or(p["use encryption for data"], "true"))
	if encryptsOnlyLogin(p) && p[msdsn.Certificate] == "" {
		// Microsoft's clients check no certificate then, whatever else the string says.
		p[msdsn.TrustServerCertificate] = "true"
	}
	if integrated(p) && config.User == "" && runtime.GOOS != "windows" {
		fallback("authenticator", "krb5")
	}
	switch {
	case sendsTicket(p):
		// The driver uses its packet size from the start, and a ticket can outgrow the first packet.
		p[msdsn.PacketSize] = strconv.Itoa(int(min(cmp.Or(config.PacketSize, loginPacket), loginPacket)))
	case config.Encryption == msdsn.EncryptionDisabled:
		fallback(msdsn.PacketSize, strconv.Itoa(largestPacket))
	default:
		// A server may insist on TLS even when the client does not.
		fallback(msdsn.PacketSize, strconv.Itoa(largestTLSPacket))
	}
	// The driver would apply this to every read, and so end every slow query.
	delete(p, msdsn.ConnectionTimeout)
	// Each of these changes the values that the driver reads and writes.
	delete(p, msdsn.GuidConversion)
	delete(p, msdsn.Timezone)
	delete(p, "columnencryption")
	// The driver's log would hold rows.
	delete(p, msdsn.LogParam)
	return p
}

func encryptsOnlyLogin(p map[string]string) bool {
	return slices.Contains([]string{"optional", "no", "0", "f", "false"}, strings.ToLower(p[msdsn.Encrypt]))
}

// sendsTicket reports whether a login is anything but a SQL login.
func sendsTicket(p map[string]string) bool {
	return p["authenticator"] != "" || p[msdsn.UserID] == "" || strings.Contains(p[msdsn.UserID], `\`) ||
		entraMode(p) != "" && entraMode(p) != "sqlpassword"
}

func integrated(p map[string]string) bool {
	value := cmp.Or(p["integrated security"], p["trusted_connection"])
	return slices.Contains([]string{"sspi", "true", "yes"}, strings.ToLower(value))
}

// odbcString uses the one syntax of the driver's that can quote any value.
func odbcString(p map[string]string) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(p)) {
		parts = append(parts, name+"={"+strings.ReplaceAll(p[name], "}", "}}")+"}")
	}
	return "odbc:" + strings.Join(parts, ";")
}

func serverOf(config msdsn.Config) string {
	if config.Instance != "" && config.Port == 0 {
		return config.Host + "/" + config.Instance
	}
	return net.JoinHostPort(config.Host, strconv.FormatUint(cmp.Or(config.Port, 1433), 10))
}
