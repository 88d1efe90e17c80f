package table

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Spelling says which texts stand for one key, although their column tells them apart.
// The zero Spelling has one text for each key.
type Spelling struct {
	// PadTo is the length of the char(n) that the text came from, with or without
	// its trailing spaces.
	PadTo int
	// Time marks an ISO 8601 time with a space or a T, with zeros at the end of its
	// fraction or not, and with or without a mark for UTC.
	Time bool
}

var (
	timeText       = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d)(?:\.(\d+))?(?:Z|\+00:00)?$`)
	fractionDigits = []int{3, 6, 7, 9}
)

// plain returns the one text that stands for all the spellings of a key.
func (s Spelling) plain(text []byte) []byte {
	if s.PadTo > 0 {
		return bytes.TrimRight(text, " ")
	}
	if !s.Time || len(text) == len("2006-01-02 15:04:05") && text[len("2006-01-02")] == ' ' {
		return text
	}
	parts := timeText.FindSubmatch(text)
	if parts == nil {
		return text
	}
	fraction := bytes.TrimRight(parts[3], "0")
	if len(fraction) < len(parts[3]) && !slices.Contains(fractionDigits, len(parts[3])) {
		return text // All would not find it again
	}
	return bytes.TrimSuffix(slices.Concat(parts[1], []byte(" "), parts[2], []byte("."), fraction), []byte("."))
}

// All returns the ways in which a key's value may be stored.
func (s Spelling) All(v Value) []Value {
	if v.Kind != Text {
		return []Value{v}
	}
	plain := string(s.plain(v.Bytes))
	texts := []string{plain}
	if s.PadTo > 0 {
		// Databases count characters, UTF-16 units or bytes.
		for _, length := range []int{utf8.RuneCountInString(plain), len(utf16.Encode([]rune(plain))), len(plain)} {
			texts = append(texts, plain+strings.Repeat(" ", max(s.PadTo-length, 0)))
		}
	} else if parts := timeText.FindStringSubmatch(plain); s.Time && parts != nil && !strings.HasSuffix(parts[3], "0") {
		texts = append(texts, timeSpellings(parts[1], parts[2], parts[3])...)
	}
	slices.Sort(texts)
	var values []Value
	for _, text := range slices.Compact(texts) {
		values = append(values, TextValue(text))
	}
	return values
}

func timeSpellings(day, clock, fraction string) (texts []string) {
	clocks := []string{strings.TrimSuffix(clock+"."+fraction, ".")}
	for _, digits := range fractionDigits {
		if digits > len(fraction) {
			clocks = append(clocks, clock+"."+fraction+strings.Repeat("0", digits-len(fraction)))
		}
	}
	for _, clock := range clocks {
		for _, zone := range []string{"", "Z", "+00:00"} {
			texts = append(texts, day+" "+clock+zone, day+"T"+clock+zone)
		}
	}
	return texts
}
