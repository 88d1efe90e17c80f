package spelling

import (
	"bytes"

	"deltasync/internal/table"
)

const secondsADay = 86400

// Clock reads a time of day, such as 14:30, 14:30:05.25 or 2:30 PM.
func Clock(text []byte) (table.Value, bool) {
	v, rest, ok := cutClock(text)
	return v, ok && len(rest) == 0
}

func cutClock(text []byte) (v table.Value, rest []byte, ok bool) {
	hour, n, text := cutNumber(text)
	if n == 0 || n > 2 || len(text) == 0 || text[0] != ':' {
		return v, nil, false
	}
	minute, n, text := cutNumber(text[1:])
	second := 0
	if n == 2 && len(text) > 0 && text[0] == ':' {
		second, n, text = cutNumber(text[1:])
		// SQL Server's styles 109 and 113 put a colon before the thousandths.
		if len(text) > 1 && (text[0] == '.' || text[0] == ',' || text[0] == ':' && countDigits(text[1:]) == 3) {
			if v.Nanos, text, ok = cutFraction(text[1:]); !ok {
				return v, nil, false
			}
		}
	}
	if half := bytes.TrimSpace(text); len(half) >= 2 && half[1]|0x20 == 'm' && (half[0]|0x20 == 'a' || half[0]|0x20 == 'p') {
		if hour > 12 {
			return v, nil, false
		}
		if hour %= 12; half[0]|0x20 == 'p' {
			hour += 12
		}
		text = half[2:]
	}
	v.Kind, v.Int = table.Time, int64(hour*3600+minute*60+second)
	return v, text, n == 2 && minute < 60 && second < 60 && (hour < 24 || v.Int == secondsADay && v.Nanos == 0)
}

func cutFraction(text []byte) (nanos int32, rest []byte, ok bool) {
	const finest = 9
	fraction, n, rest := cutNumber(text)
	for range finest - n {
		fraction *= 10
	}
	return int32(fraction), rest, n > 0 && n <= finest
}

// withClock adds to a date the time and zone that follow it, if any do.
func withClock(date table.Value, text []byte) (table.Value, bool) {
	if len(text) == 0 {
		return date, true
	}
	if text[0] == 'T' || text[0] == ',' {
		text = text[1:]
	}
	for len(text) > 0 && text[0] == ' ' {
		text = text[1:]
	}
	clock, text, ok := cutClock(text)
	v := table.Value{Kind: table.Timestamp, Int: date.Int + clock.Int, Nanos: clock.Nanos}
	if !ok || len(text) == 0 {
		return v, ok
	}
	minutes, ok := zone(bytes.TrimSpace(text))
	v.Kind, v.Offset, v.Int = table.Instant, int16(minutes), v.Int-int64(minutes)*60
	return v, ok
}

// zone reads an offset from UTC. Names such as CST stand for several, and are refused.
func zone(text []byte) (minutes int, ok bool) {
	if string(text) == "Z" || string(text) == "UTC" || string(text) == "GMT" {
		return 0, true
	}
	if len(text) == 0 || text[0] != '+' && text[0] != '-' {
		return 0, false
	}
	hours, n, rest := cutNumber(text[1:])
	switch {
	case n == 4:
		hours, minutes, n = hours/100, hours%100, 2
	case n == 2 && len(rest) > 0 && rest[0] == ':':
		minutes, n, rest = cutNumber(rest[1:])
	}
	ok = n == 2 && len(rest) == 0 && hours < 16 && minutes < 60
	if minutes += hours * 60; text[0] == '-' {
		minutes = -minutes
	}
	return minutes, ok
}

// cutNumber reads the digits at the front of text, and counts them.
func cutNumber(text []byte) (value, digits int, rest []byte) {
	for ; digits < len(text) && isDigit(text[digits]); digits++ {
		value = value*10 + int(text[digits]-'0')
	}
	return value, digits, text[digits:]
}
