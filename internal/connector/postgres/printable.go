package postgres

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	quotedText = regexp.MustCompile(`"(?:[^"]|"")*"|'(?:[^']|'')*'`)
	// control matches the control characters, and those that reorder text.
	control = regexp.MustCompile(`[\p{Cc}\x{061C}\x{200E}\x{200F}\x{202A}-\x{202E}\x{2066}-\x{2069}]`)
)

func (dialect) Printable(sql string) string {
	return quotedText.ReplaceAllStringFunc(sql, func(quoted string) string {
		if !control.MatchString(quoted) {
			return quoted
		}
		return "U&" + control.ReplaceAllStringFunc(strings.ReplaceAll(quoted, `\`, `\\`), func(character string) string {
			return fmt.Sprintf(`\%04X`, []rune(character)[0])
		})
	})
}
