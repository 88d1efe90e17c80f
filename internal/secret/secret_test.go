package secret_test

import (
	"testing"

	"deltasync/internal/secret"
)

func TestSecretsAreToldFromOrdinaryText(t *testing.T) {
	for name, c := range map[string]struct {
		test    func(string) bool
		yes, no []string
	}{
		"Possible": {secret.Possible,
			[]string{"postgres://h/db", " sqlite:f.db", "Server=h;Database=d", "a;PWD = x"},
			[]string{"dbo.Passwords", "server", `C:\in\*.csv`}},
		"SetsPassword": {secret.SetsPassword,
			[]string{"db&password=x", "db;Pwd =x", "dbpassword=x", "passwd=x"},
			[]string{"passwords", "-c password_encryption=md5"}},
		"InText": {secret.InText,
			[]string{"User=a;Pwd=x", "AccountKey=x", "https://h/a?sig=x", "ftp://a:x@h"},
			[]string{"design=x", "https://h:80/a", "password"}},
		"Named": {secret.Named,
			[]string{"FtpPassword", "api_key", "PwdOfErp", "clientassertion"},
			[]string{"CustomerKey", "Passenger"}},
		"Ends": {secret.Ends,
			[]string{"FtpPassword", "API Key", "sslpassword"},
			[]string{"Secretary", "PasswordChangedAt"}},
		"InURL": {secret.InURL,
			[]string{"postgres://a:x@h/db", "postgres://h/db?%70assword=x", "Server=h;Pwd=x"},
			[]string{"postgres://a@h:5432/db", "Server=h;Integrated Security=SSPI"}},
		"StrayInURL": {secret.StrayInURL,
			[]string{
				"postgres://a@h/db&password=x", "postgres://a@h/db;password=x", "postgres://a%3Ax@h/db", "sqlserver://a%3ax@h",
				"sqlite:f.db;Password=x", "sqlite:f.db?pwd=x", "postgres://h;password=x", "postgres://a;password=x@h",
				"postgres://h/db?user=a;password=x", "postgres://h/db?user=a?password=x", "postgres://h/db?password%3Dx",
			},
			[]string{
				"postgres://a:x@h/db", "postgres://a:pwd=x@h/db", "postgres://h/db?user=a:b&password=pwd=x", "postgres://h/passwords",
				"sqlite:passwords.db", "sqlite:///C:/f.db", "Server=h;Password=x", "Server=h;Password=a://b",
			}},
	} {
		for want, texts := range map[bool][]string{true: c.yes, false: c.no} {
			for _, text := range texts {
				if c.test(text) != want {
					t.Errorf("%s(%q) is %t", name, text, !want)
				}
			}
		}
	}
}
