package workbook

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"deltasync/internal/connector/flatfile/record"
	"deltasync/internal/connector/flatfile/spelling"
	"deltasync/internal/table"
)

// format is what a number format says about the meaning of a number.
type format struct {
	date, clock, elapsed bool
	sections             []section
}

// section is the part of a format for the numbers that meet its condition.
type section struct {
	// operator is empty where there is no condition.
	operator string
	bound    float64
	// mask is set for a code that is padded with zeros, as in 00000 or 000-00-0000.
	mask string
}

// maskFor returns the mask of a number that is not negative.
func (f format) maskFor(n float64) string {
	for _, s := range f.sections {
		if s.operator == "" || strings.Contains(s.operator, [...]string{"<", "=", ">"}[cmp.Compare(n, s.bound)+1]) {
			return s.mask
		}
	}
	return ""
}

func (b *Book) readFormats(part string) error {
	if part == "" {
		return nil
	}
	var styles struct {
		Custom []struct {
			ID   int    `xml:"numFmtId,attr"`
			Code string `xml:"formatCode,attr"`
		} `xml:"numFmts>numFmt"`
		Cells []struct {
			ID int `xml:"numFmtId,attr"`
		} `xml:"cellXfs>xf"`
	}
	if err := b.unmarshal(part, &styles); err != nil {
		return err
	}
	custom := map[int]format{}
	for _, c := range styles.Custom {
		custom[c.ID] = parseFormat(c.Code)
	}
	for _, style := range styles.Cells {
		f, ok := custom[style.ID]
		if !ok {
			f = builtInFormat(style.ID)
		}
		b.formats = append(b.formats, f)
	}
	return nil
}

func builtInFormat(id int) format {
	within := func(low, high int) bool { return id >= low && id <= high }
	return format{
		date:    within(14, 17) || id == 22 || within(27, 31) || id == 36 || within(50, 58),
		clock:   within(18, 22) || within(32, 35) || within(45, 47),
		elapsed: id == 46,
	}
}

var (
	literals  = regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^]]*\]|general|standard|am/pm|a/p`)
	elapsed   = regexp.MustCompile(`\[(h+|m+|s+)\]`)
	zeroMask  = regexp.MustCompile(`^0[- 0]*0$`)
	condition = regexp.MustCompile(`\[([<>=]+) *(-?[\d.]+)\]`)
	// unseen matches locales, colours, conditions, padding and the marks of a literal.
	unseen = regexp.MustCompile(`\[[^]]*\]|[_*].|[\\"]`)
)

func parseFormat(code string) format {
	code = strings.ToLower(code)
	letters, _, _ := strings.Cut(literals.ReplaceAllString(code, ""), ";")
	f := format{elapsed: elapsed.MatchString(code)}
	// A unit such as 0.0 m is no month.
	if placeholders := strings.ContainsAny(letters, "#?") || strings.HasPrefix(strings.TrimSpace(letters), "0"); !placeholders {
		f.clock = f.elapsed || strings.ContainsAny(letters, "hs")
		f.date = strings.ContainsAny(letters, "dy") || !f.clock && strings.Contains(letters, "m")
	}
	const numberSections = 3
	for _, written := range strings.SplitN(code, ";", numberSections+1) {
		var s section
		if found := condition.FindStringSubmatch(written); found != nil {
			s.operator = found[1]
			s.bound, _ = strconv.ParseFloat(found[2], 64) // Excel saves no other bound than a number
		}
		s.mask = zeroMask.FindString(unseen.ReplaceAllString(written, ""))
		f.sections = append(f.sections, s)
	}
	return f
}

// appendNumber appends a stored number as what its format shows it to be, with all its digits.
func (b *Book) appendNumber(dst []byte, stored string, f format) ([]byte, record.Form) {
	n, err := strconv.ParseFloat(stored, 64)
	// Other programs than Excel write whole numbers that no float holds.
	whole := strings.Trim(stored, "0123456789") == ""
	switch mask := f.maskFor(n); {
	case err != nil || math.IsNaN(n) || math.IsInf(n, 0):
		return append(dst, stored...), record.Broken
	case f.elapsed && n >= 1 && n < 1e6:
		return appendElapsed(dst, n*86400), record.Bare
	case f.date || f.clock:
		v, ok := spelling.Serial(n, b.From1904 && (f.date || n >= 1))
		if !ok || v.Kind == table.Time && !f.clock {
			return fmt.Appendf(dst, "the impossible date %s", stored), record.Broken
		}
		if v.Kind == table.Date && f.clock {
			v.Kind = table.Timestamp
		}
		return table.AppendText(dst, v), record.Moment
	case mask != "" && whole && len(stored) <= strings.Count(mask, "0"):
		return appendMasked(dst, stored, mask)
	case whole || stored[0] == '-' && strings.Trim(stored[1:], "0123456789") == "":
		return append(dst, stored...), record.Number
	}
	// Excel stores 1.1 as 1.1000000000000001, the same float.
	return strconv.AppendFloat(dst, n, 'f', -1, 64), record.Number
}

func appendElapsed(dst []byte, seconds float64) []byte {
	whole := int64(math.Round(seconds))
	return fmt.Appendf(dst, "%d:%02d:%02d", whole/3600, whole/60%60, whole%60)
}

func appendMasked(dst []byte, digits, mask string) ([]byte, record.Form) {
	digits = strings.Repeat("0", strings.Count(mask, "0")-len(digits)) + digits
	form := record.Number
	for _, c := range []byte(mask) {
		if c == '0' {
			c, digits = digits[0], digits[1:]
		} else {
			form = record.Bare
		}
		dst = append(dst, c)
	}
	return dst, form
}
