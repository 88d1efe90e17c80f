package secret

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var schemeAndHost = regexp.MustCompile(`^\w+://`)

// StrayInURL reports whether a mistyped URL has a password in a part that
// messages show, such as the user, the database or a file's path. A list of
// settings with no scheme is for its connector to judge.
func StrayInURL(text string) bool {
	if strings.HasPrefix(strings.ToLower(text), "sqlite:") {
		return SetsPassword(text)
	}
	if !schemeAndHost.MatchString(text) {
		return false
	}
	parsed, err := url.Parse(text)
	if err != nil {
		return false // no part of it is ever shown
	}
	shown := []string{parsed.User.Username(), parsed.Host, parsed.Path, parsed.Fragment}
	for setting := range strings.SplitSeq(parsed.RawQuery, "&") {
		name, value, _ := strings.Cut(setting, "=")
		if shown = append(shown, unescaped(name)); !Ends(name) {
			shown = append(shown, unescaped(value))
		}
	}
	return strings.Contains(parsed.User.Username(), ":") || slices.ContainsFunc(shown, SetsPassword)
}

// InURL reports whether a database's URL may have a credential. It errs on the
// side of hiding, so a database named tokens counts.
func InURL(text string) bool {
	return slices.ContainsFunc([]string{text, unescaped(text)}, func(s string) bool { return login.MatchString(s) || Named(s) })
}

var login = regexp.MustCompile(`(?s)^\w+://[^/]*:.*@`)

// unescaped returns text as it is if it cannot be decoded.
func unescaped(text string) string {
	if decoded, err := url.QueryUnescape(text); err == nil {
		return decoded
	}
	return text
}
