package sqlserver

import (
	"regexp"
	"strings"
)

// usualLanguage is the language of a login for which nobody chose another.
const usualLanguage = "us_english"

// byLanguage finds what a session's language decides: the order of a date's
// parts unless a T follows them, names of days and months, and the first day of the week.
var byLanguage = regexp.MustCompile(`(?i)'\s*\d{1,4}[-./]\d{1,2}[-./]\d{1,4}[\s']|\b(DATENAME|FORMAT|(TRY_)?PARSE|ISDATE)\s*\(|\bDATE(PART|TRUNC)\s*\(\s*(weekday|dw|w|week|wk|ww)\s*,`)

func (s settings) languageSetting() string {
	if s.language == "" {
		return ""
	}
	return "; SET LANGUAGE " + literal(s.language)
}

// checkLanguage refuses a user's SQL whose meaning hangs on a default that a DBA
// chose and may change. The connector's own SQL means the same in every language.
func (db *database) checkLanguage(sql string) error {
	found := byLanguage.FindString(sql)
	if found == "" || db.pool.settings.language != "" || db.language == usualLanguage || db.babelfish {
		return nil
	}
	return invalidf("the meaning of %s depends on the login's language, which is %s; add language=%[2]s or language=%s to the connection string",
		strings.Trim(oneLine(found), "(,"), db.language, usualLanguage)
}
