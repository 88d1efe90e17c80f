package mapping

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"
	_ "time/tzdata" // for Windows and bare containers

	"deltasync/internal/connector"
	"deltasync/internal/table"
)

// zoned is a database whose server has a time zone.
type zoned interface {
	// LocalZone is empty for UTC.
	LocalZone(context.Context) (string, error)
}

// timeZone is the zone of a job's times that have none.
type timeZone struct {
	// Location is nil when a server is not in UTC and the job does not say.
	Location *time.Location
	// doubt names that server's zone.
	doubt string
}

// UndecidedZone is stored for a job that has never had a zone to go by.
const UndecidedZone = "?"

// StoredName is empty for UTC, which every run of format 1 went by.
func (z *timeZone) StoredName() string {
	switch {
	case z == nil || z.Location == time.UTC:
		return ""
	case z.Location == nil:
		return UndecidedZone
	}
	return z.Location.String()
}

func (z *timeZone) question() string {
	return z.doubt + "; set time_zone to the zone of the times that have none, such as Europe/Berlin or UTC"
}

// findTimeZone asks the servers only if the job does not say.
func (in *Input) findTimeZone(ctx context.Context) (*timeZone, error) {
	if in.Settings.TimeZone != "" {
		location, _ := time.LoadLocation(in.Settings.TimeZone) // checkTimeZones reports a bad one
		if location == nil {
			location = time.UTC
		}
		return &timeZone{Location: location}, nil
	}
	for i, db := range slices.Compact([]connector.Database{in.SourceDB, in.DestinationDB}) {
		if server, ok := db.(zoned); ok {
			side := []string{"source", "destination"}[i]
			if name, err := server.LocalZone(ctx); name != "" || err != nil {
				return &timeZone{doubt: fmt.Sprintf("the %s's server is in the zone %s", side, name)}, connector.Blame(side, err)
			}
		}
	}
	return &timeZone{Location: time.UTC}, nil
}

// localize gives a time the zone that it lacks, or takes off the one that it has.
// It returns any other value as it is.
type localize func(table.Value) (table.Value, error)

func isCalendar(kind table.Kind) bool {
	return kind >= table.Date && kind <= table.Instant && kind != table.Time
}

// localizer returns what takes the values of from across to a column of another
// kind of time, or nil if table.Convert can, which goes by UTC. It has a file give
// its times as they are written.
func (p *pairer) localizer(setting string, from *table.Column, to table.Type, key bool) localize {
	kind, parsed := from.Type.Kind, p.in.Settings.Source.File != "" && from.SQL == ""
	certain := isCalendar(kind) && !from.Type.Loose && (kind == table.Instant) != (to.Kind == table.Instant)
	// SQLite stores a time as it is written, unless a file has parsed it for the column.
	if !isCalendar(to.Kind) || to.Loose && !parsed || !certain && !parsed && !from.Type.Loose && !untyped(kind) {
		return nil
	}
	zone := p.timeZone()
	if zone.Location == time.UTC {
		return nil
	}
	if zone.Location == nil && certain {
		p.m.Add("%s: between %s and %s a time needs a zone, and %s", setting, from.Type.Native, to.Native, zone.question())
	}
	from.Type.Loose = from.Type.Loose || parsed
	return func(v table.Value) (table.Value, error) { return zone.cross(v, to.Kind, key) }
}

// asTime parses text as the kind of time that it spells, and gives NULL if it is none.
func asTime(v table.Value) table.Value {
	if v.Kind == table.Text {
		written := table.Type{Kind: table.Timestamp}
		if _, clock, _ := bytes.Cut(v.Bytes, []byte(":")); bytes.ContainsAny(clock, "Z+-") {
			written.Kind = table.Instant
		}
		v, _ = table.Convert(v, &table.Type{Kind: table.Text}, &written, new(table.Scratch)) // what is no time is refused later
	}
	return v
}

func (z *timeZone) cross(v table.Value, to table.Kind, key bool) (table.Value, error) {
	at := asTime(v)
	switch {
	case !isCalendar(at.Kind) || !at.Finite() || (at.Kind == table.Instant) == (to == table.Instant):
		return v, nil
	case z.Location == nil:
		return v, table.CellError{Fatal: true, Reason: "the time has a zone on one side only, and " + z.question()}
	case to != table.Instant:
		wall := table.TimeValue(table.Timestamp, at.Time().In(z.Location))
		if key && len(z.moments(wall)) > 1 {
			// Two keys of the source could become one.
			return v, z.refuse(wall, "comes twice", "give the column a time zone, set time_zone to UTC,")
		}
		return wall, nil
	}
	const remedy = "say which moment it is with {sql: …} in destination.map,"
	switch moments := z.moments(at); len(moments) {
	case 0:
		return v, z.refuse(at, "is skipped", remedy)
	case 1:
		return table.TimeValue(table.Instant, moments[0]), nil
	}
	return v, z.refuse(at, "comes twice", remedy)
}

// moments returns when the zone's clocks show a time: never, once or twice.
func (z *timeZone) moments(wall table.Value) (found []time.Time) {
	const day = 24 * time.Hour
	for _, around := range []time.Duration{-day, day} {
		_, offset := wall.Time().Add(around).In(z.Location).Zone()
		moment := wall.Time().Add(-time.Duration(offset) * time.Second).In(z.Location)
		if _, then := moment.Zone(); then == offset && !slices.ContainsFunc(found, moment.Equal) {
			found = append(found, moment)
		}
	}
	return found
}

func (z *timeZone) refuse(wall table.Value, how, remedy string) error {
	return &connector.Error{Class: connector.Refused, Remedy: remedy, Err: fmt.Errorf("%s %s in %s, when the clocks change", wall, how, z.Location)}
}

// localConstant writes a constant as its column's kind of time.
func (p *pairer) localConstant(setting string, text *string, to table.Type) *string {
	if text == nil {
		return nil
	}
	local := p.localizer(setting, &table.Column{SQL: *text, Type: table.Type{Kind: table.Text}}, to, false)
	if local == nil {
		return text
	}
	v, err := local(table.TextValue(*text))
	if err != nil {
		p.m.Add("%s: %v", setting, err)
	}
	return new(string(table.AppendText(nil, v)))
}
