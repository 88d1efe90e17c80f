package scaffold

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"deltasync/internal/jobfile"
	"deltasync/internal/secret"
	"deltasync/sync"
)

// page is the text of a job file.
type page struct{ strings.Builder }

func (p *page) line(depth int, parts ...string) {
	p.WriteString(strings.Repeat("  ", depth) + strings.Join(parts, "") + "\n")
}

func (p *page) comments(depth int, texts []string) {
	for _, text := range texts {
		p.line(depth, jobfile.Comment(text))
	}
}

func (d *drafter) result() Result {
	var r Result
	var p page
	p.comments(0, d.leftOut)
	p.line(0, "defaults:")
	p.line(1, "source:")
	p.line(2, "url: ", r.url(d.from, "--from", "SOURCE_URL"))
	p.line(1, "destination:")
	p.line(2, "url: ", r.url(d.to, "--to", "DESTINATION_URL"))
	p.line(0, "\njobs:")
	r.Notes = append(r.Notes, d.leftOut...)
	for i, j := range d.jobs {
		if i > 0 {
			p.line(0)
		}
		p.job(j)
		for _, note := range j.notes {
			r.Notes = append(r.Notes, fmt.Sprintf("job %s: %s", j.Name, note))
		}
		if j.unfinished {
			r.Notes = append(r.Notes, fmt.Sprintf("job %s cannot run yet; settle its %s in the file, or remove the job", j.Name, todoMark))
		}
	}
	r.JobFile = p.String()
	return r
}

// url returns the value of a side's url setting.
func (r *Result) url(s *side, flag, variable string) string {
	switch {
	case strings.HasPrefix(s.Address(), "sqlite:"):
		// The address has the absolute path, which holds wherever the file is saved.
		return jobfile.QuoteValue(s.Address())
	case secret.InURL(s.url):
		r.Notes = append(r.Notes, fmt.Sprintf("the URL of %s may hold a password, so the file has ${%s}; set that variable to the URL before a run", flag, variable))
		return "${" + variable + "}"
	}
	return jobfile.QuoteValue(s.url)
}

func (p *page) job(j *job) {
	to := j.Destination
	p.line(1, jobfile.QuoteName(j.Name), ":")
	p.comments(2, j.comments[atJob])
	if len(j.needs) > 0 {
		names := make([]string, len(j.needs))
		for i, need := range j.needs {
			names[i] = jobfile.QuoteValue(need.Name)
		}
		p.line(2, "needs: [", strings.Join(names, ", "), "]")
	}
	p.line(2, "source:")
	p.line(3, "table: ", jobfile.QuoteValue(j.Source.Table))
	p.line(2, "destination:")
	p.comments(3, j.comments[atTable])
	p.line(3, "table: ", jobfile.QuoteValue(to.Table))
	if to.Create {
		p.line(3, "create: true")
	}
	p.comments(3, j.comments[atKey])
	if len(to.Key) > 0 {
		key := make([]string, len(to.Key))
		for i, name := range to.Key {
			key[i] = jobfile.QuoteValue(name)
		}
		p.line(3, "key: [", strings.Join(key, ", "), "]")
	}
	p.comments(3, j.comments[atMap])
	if len(to.Map) > 0 {
		p.line(3, "map:")
	}
	for _, name := range slices.Sorted(maps.Keys(to.Map)) {
		p.line(4, jobfile.QuoteName(name), ": ", mappingText(to.Map[name]))
	}
	if j.Mode != "" {
		p.line(2, "mode: ", string(j.Mode))
	}
	if j.Duplicates != "" {
		p.line(2, "duplicates: ", string(j.Duplicates))
	}
	p.comments(2, j.comments[atChanges])
	if j.Changes.Cursor != "" {
		p.line(2, "changes: {cursor: ", jobfile.QuoteValue(j.Changes.Cursor), "}")
	}
}

// mappingText writes the three kinds of mapping that pairing makes.
func mappingText(m sync.Mapping) string {
	switch {
	case m.Default:
		return "{default: true}"
	case m.SQL != "":
		return "{sql: " + jobfile.QuoteValue(m.SQL) + "}"
	}
	return jobfile.QuoteValue(m.Column)
}
