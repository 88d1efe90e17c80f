package table

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"unicode/utf16"
	"unicode/utf8"
)

// Spelling says which texts stand for one key, although their column tells them apart.
// The zero Spelling has one text for each key.
type Spelling struct {
	// PadTo is the length of the char(n) that the text came from, with or without
	// its trailing spaces.
	PadTo int
	// Time is set for an ISO 8601 time with a space or a T, with zeros at the end of its
	// fraction or not, and with or without a mark for UTC.
	Time *TimeFormats
}

// TimeFormats notes how the times of one key column are written. There are thirty
// ways, and once a scan has shown all the stored keys, probes ask only for those in use.
type TimeFormats struct {
	seen    atomic.Uint64
	scanned atomic.Bool
}

// Scanned says that every stored key has been encoded.
func (f *TimeFormats) Scanned() { f.scanned.Store(true) }

// timeFormat returns the bit of a format. padding is the digits of a fraction that ends
// in a zero, and otherwise 0.
func timeFormat(separator byte, padding int, zone string) uint64 {
	n := (slices.Index(fractionDigits, padding)+1)*len(zoneMarks) + slices.Index(zoneMarks, zone)
	return 1 << (2*n + strings.IndexByte(separators, separator))
}

const separators = " T"

var (
	timeText       = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d)(?:\.(\d+))?(Z|\+00:00)?$`)
	fractionDigits = []int{3, 6, 7, 9}
	zoneMarks      = []string{"", "Z", "+00:00"}
)

// plain returns the one text that stands for all the spellings of a key.
func (s Spelling) plain(text []byte) []byte {
	if s.PadTo > 0 {
		return bytes.TrimRight(text, " ")
	}
	if s.Time == nil || len(text) == len("2006-01-02 15:04:05") && text[len("2006-01-02")] == ' ' {
		return text
	}
	parts := timeText.FindSubmatch(text)
	if parts == nil {
		return text
	}
	fraction, padding := bytes.TrimRight(parts[3], "0"), 0
	if len(fraction) < len(parts[3]) {
		if padding = len(parts[3]); !slices.Contains(fractionDigits, padding) {
			return text // All would not find it again
		}
	}
	s.Time.seen.Or(timeFormat(text[len(parts[1])], padding, string(parts[4])))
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
	} else if parts := timeText.FindStringSubmatch(plain); s.Time != nil && parts != nil && !strings.HasSuffix(parts[3], "0") {
		texts = append(texts, s.Time.spellings(parts[1], parts[2], parts[3])...)
	}
	slices.Sort(texts)
	var values []Value
	for _, text := range slices.Compact(texts) {
		values = append(values, TextValue(text))
	}
	return values
}

func (f *TimeFormats) spellings(day, clock, fraction string) (texts []string) {
	inUse := ^uint64(0)
	if f.scanned.Load() {
		inUse = f.seen.Load()
	}
	for _, padding := range append([]int{0}, fractionDigits...) {
		if padding > 0 && padding <= len(fraction) {
			continue
		}
		padded := strings.TrimSuffix(clock+"."+fraction+strings.Repeat("0", max(padding-len(fraction), 0)), ".")
		for _, zone := range zoneMarks {
			for _, separator := range []byte(separators) {
				if inUse&timeFormat(separator, padding, zone) != 0 {
					texts = append(texts, day+string(separator)+padded+zone)
				}
			}
		}
	}
	return texts
}
