package jobfile

import (
	"fmt"
	"slices"

	"deltasync/sync"
)

// lookup reads one whole: no part of it is inherited.
func (d *decoder) lookup(e entry) *sync.Lookup {
	var l sync.Lookup
	d.section(e, settings{
		"url":          set(d, &l.URL, d.url),
		"table":        set(d, &l.Table, identifier),
		"query":        set(d, &l.Query, filled),
		"where":        set(d, &l.Where, asWritten),
		"match":        func(e entry) { l.Match = d.match(e) },
		"take":         set(d, &l.Take, identifier),
		"between":      func(e entry) { d.between(e, &l.Between) },
		"missing":      func(e entry) { d.missing(e, &l) },
		"row_security": set(d, &l.RowSecurity, oneOf(sync.FailOnRowSecurity, sync.AcceptRowSecurity)),
		"match_nulls":  set(d, &l.MatchNulls, boolean),
		"multiple":     set(d, &l.Multiple, oneOf(sync.FailOnMultiple, sync.TakeFirst)),
	})
	if e.holds("table") && e.holds("query") {
		d.add(e.line, "%s has both table and query; remove one", e.path)
	}
	if !e.holds("query") {
		d.requireInside(e, needed{"table", "the reference table, or give query"})
	}
	// A calendar of periods is matched by its dates alone.
	if !e.holds("between") {
		d.requireInside(e, needed{"match", "each reference column and what it must equal, as in match: {Code: ProductCode}"})
	}
	d.requireInside(e, needed{"take", "the reference column to fetch"})
	return &l
}

// holds reports whether the section gives the setting a value.
func (e entry) holds(setting string) bool {
	return slices.ContainsFunc(e.value.entries, func(child entry) bool { return child.name == setting && child.value.kind != null })
}

// requireInside is require for a section that inherits nothing.
func (d *decoder) requireInside(e entry, all ...needed) {
	if e.value.kind != section && e.value.kind != null {
		return
	}
	for _, n := range all {
		d.given[e.path+"."+n.setting] = e.holds(n.setting)
	}
	d.require(e, e.path+".", all...)
}

func (d *decoder) match(e entry) (match map[string]sync.Mapping) {
	if e.value.kind == section && len(e.value.entries) == 0 {
		d.add(e.line, "%s is empty; name a reference column and what it must equal", e.path)
	}
	for _, column := range d.entries(e) {
		if match == nil {
			match = map[string]sync.Mapping{}
		}
		var m sync.Mapping
		d.origin(column, &m, nil)
		match[column.name] = m
	}
	return match
}

func (d *decoder) between(e entry, between *sync.Between) {
	if e.value.kind == null {
		return
	}
	d.section(e, settings{
		"column": set(d, &between.Column, identifier),
		"from":   set(d, &between.From, identifier),
		"to":     set(d, &between.To, identifier),
	})
	d.requireInside(e,
		needed{"column", "the source column that holds the date"},
		needed{"from", "the reference column that says when a row starts to be valid"},
		needed{"to", "the reference column that says when a row stops being valid"})
}

func (d *decoder) missing(e entry, l *sync.Lookup) {
	if e.value.kind != section {
		set(d, &l.Missing, missingWord)(e)
		return
	}
	if len(e.value.entries) == 0 {
		d.add(e.line, "%s is empty; give it a value, as in {value: -1}", e.path)
	}
	l.Missing = sync.ValueOnMissing
	d.section(e, settings{"value": func(e entry) {
		if e.value.kind != null {
			l.Value = new(parseScalar(d, e, asWritten))
		}
	}})
}

func missingWord(text string) (sync.Missing, error) {
	missing, err := oneOf(sync.FailOnMissing, sync.RejectMissing, sync.SkipMissing, sync.InsertMissing)(text)
	if err != nil {
		return "", fmt.Errorf("takes a stand-in as {value: -1}, and otherwise %w", err)
	}
	return missing, nil
}
