// Package secret recognises text that may hold a password, so that it is neither
// printed, nor copied into a job file, nor made the name of something.
package secret

import (
	"errors"
	"regexp"
)

// Hidden is shown in place of such text.
const Hidden = "(URL not shown)"

// ErrMisplaced continues a sentence that starts with a setting's name.
var ErrMisplaced = errors.New("looks like a URL or a connection string; give a name here")

// The names under which secrets go.
const (
	passwords = `password|passwd|pwd`
	secrets   = passwords + `|passphrase|secret|token|(account|access|api|private)[ _]?key`
)

var (
	connectionText  = regexp.MustCompile(`(?i)://|^\s*sqlite:|(^|;)\s*(server|data source)\s*=.*;`)
	passwordSetting = regexp.MustCompile(`(?i)(` + passwords + `)\s*=`)
	secretSetting   = regexp.MustCompile(`(?i)(` + secrets + `|\bsig)\s*=|://[^/\s]*:[^/\s]*@`)
	anywhereInName  = regexp.MustCompile(`(?i)` + secrets + `|passw|credential|assertion`)
	atEndOfName     = regexp.MustCompile(`(?i)(` + secrets + `)$`)
)

// SetsPassword reports whether text has a setting such as password=.
func SetsPassword(text string) bool { return passwordSetting.MatchString(text) }

// InText reports whether text has a setting with any kind of secret, or a URL with a password.
func InText(text string) bool { return secretSetting.MatchString(text) }

// Named reports whether a name speaks of a secret anywhere, as PwdOfErp does.
func Named(name string) bool { return anywhereInName.MatchString(name) }

// Ends reports whether a name ends as that of a secret: FtpPassword, but not Secretary.
func Ends(name string) bool { return atEndOfName.MatchString(name) }

// Possible reports whether text looks like a URL or a connection string.
func Possible(text string) bool { return connectionText.MatchString(text) || SetsPassword(text) }

// Hide returns text, or Hidden if it may hold a password.
func Hide(text string) string {
	if Possible(text) {
		return Hidden
	}
	return text
}
