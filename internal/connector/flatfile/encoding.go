package flatfile

import (
	"cmp"
	"regexp"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
)

var codePage = regexp.MustCompile(`^(?i:cp-?|windows-)?(\d+)$`)

// codePages names those of Windows that IANA lists neither as windows-N nor as cpN.
var codePages = map[string]string{
	"37": "ibm037", "932": "shift_jis", "949": "euc-kr", "950": "big5", "1047": "ibm1047", "1140": "ibm01140", "858": "ibm00858",
	"1200": "utf-16le", "1201": "utf-16be", "10000": "macintosh", "20127": "us-ascii", "20866": "koi8-r", "21866": "koi8-u",
	"28591": "iso-8859-1", "28592": "iso-8859-2", "28593": "iso-8859-3", "28594": "iso-8859-4", "28595": "iso-8859-5", "28596": "iso-8859-6",
	"28597": "iso-8859-7", "28598": "iso-8859-8", "28599": "iso-8859-9", "28603": "iso-8859-13", "28605": "iso-8859-15",
	"51932": "euc-jp", "54936": "gb18030", "65001": "utf-8",
}

// encodingNamed takes an IANA name or a code page, and returns nil for an unknown
// one. UTF-8 is encoding.Nop, since its decoder would hide bad bytes.
func encodingNamed(name string) encoding.Encoding {
	names := []string{name}
	if page := codePage.FindStringSubmatch(name); page != nil {
		names = []string{cmp.Or(codePages[page[1]], "windows-"+page[1]), "cp" + page[1]}
	}
	for _, name := range names {
		if named, _ := ianaindex.IANA.Encoding(name); named == unicode.UTF8 {
			return encoding.Nop
		} else if named != nil {
			return named
		}
	}
	return nil
}

// KnowsEncoding reports whether Settings.Encoding may be name.
func KnowsEncoding(name string) bool { return encodingNamed(name) != nil }
