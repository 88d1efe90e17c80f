package ssis

import (
	"fmt"
	"slices"

	"deltasync/internal/ssis/draft"
)

// Status says how much of a package or a data flow became jobs.
type Status string

// The statuses. Only a data flow is CommentedOut; its package is Partly converted.
const (
	Converted    Status = "converted"
	Partly       Status = "partly_converted"
	CommentedOut Status = "commented_out"
	Refused      Status = "refused"
)

// Report is what became of one package. Each of its tasks and components is in
// Converted, in CommentedOut or in LeftOut.
type Report struct {
	Package string `json:"package"`
	Status  Status `json:"status"`
	// Error says why the package cannot be read.
	Error string       `json:"error,omitempty"`
	Flows []FlowReport `json:"data_flows"`
	// Converted and CommentedOut name tasks and components, as Finding.Where does.
	Converted    []string  `json:"converted"`
	CommentedOut []string  `json:"commented_out"`
	LeftOut      []Finding `json:"left_out"`
	// Notes say where a job behaves differently, and what the package wasted.
	Notes []Finding `json:"notes"`
	// Drafts is the text of the jobs that are commented out.
	Drafts string `json:"drafts,omitempty"`
}

// FlowReport is what became of one data flow.
type FlowReport struct {
	Name   string      `json:"name"`
	Status Status      `json:"status"`
	Jobs   []JobReport `json:"jobs"`
}

// JobReport is a job that a data flow became.
type JobReport struct {
	Name         string   `json:"name"`
	Tables       []string `json:"tables"`
	CommentedOut bool     `json:"commented_out"`
	// NeedsKey is set if the package does not say what identifies a row.
	NeedsKey bool `json:"needs_key"`
}

// Finding is a remark on a task or a component. It names them, their columns and
// their tables, and never quotes a statement, an expression or a connection string.
type Finding struct {
	// Where is the path of names in the package, with \ between them.
	Where string `json:"where"`
	Text  string `json:"text"`
}

// findings holds each finding once, though several routes pass its component.
type findings []Finding

func (f *findings) add(where, format string, args ...any) {
	f.include(Finding{draft.Shown(where), draft.Shown(fmt.Sprintf(format, args...))})
}

func (f *findings) include(others ...Finding) {
	for _, finding := range others {
		if !slices.Contains(*f, finding) {
			*f = append(*f, finding)
		}
	}
}

func (f findings) about(where string) bool {
	return slices.ContainsFunc(f, func(finding Finding) bool { return finding.Where == draft.Shown(where) })
}
