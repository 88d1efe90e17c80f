package jobfile

import "deltasync/sync"

// statements reads before or after whole: a job's list replaces that of the defaults.
func (d *decoder) statements(e entry) (statements []sync.Statement) {
	const form = "{source: SQL} or {destination: SQL}"
	if e.value.kind != list && e.value.kind != null {
		d.add(e.line, "%s must be a list, each item of which is %s", e.path, form)
	}
	for _, item := range e.value.items {
		if item.kind != section || len(item.entries) != 1 {
			d.add(item.line, "an item of %s must be %s", e.path, form)
			continue
		}
		var s sync.Statement
		d.section(entry{path: e.path, line: item.line, value: item}, settings{
			"source":      func(e entry) { s.Source = parseScalar(d, e, filled) },
			"destination": func(e entry) { s.Destination = parseScalar(d, e, filled) },
		})
		statements = append(statements, s)
	}
	return statements
}
