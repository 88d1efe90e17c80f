package sync

import (
	"context"
	"reflect"
	"regexp"
	"strings"

	"deltasync/internal/state"
	"deltasync/internal/table"
)

func (s *session) tableClaim() state.Claim {
	claim := state.Claim{
		Job: s.store.Job(), TableID: s.destination.Shape().ID, Spelling: s.job.Destination.Table, Versions: s.job.Mode == Versions,
		Rows: digest(s.sourceDigest(), s.job.Source.from(s.job.Destination.When).Where),
	}
	if s.job.Source.File == "" {
		claim.Source = digest(s.sourceDB.Address(), s.source.Shape().Name)
	}
	for _, constant := range s.pairs.scope {
		if claim.Scope == nil {
			claim.Scope = map[string]string{}
		}
		claim.Scope[constant.Column.Name] = digest(string(table.AppendRow(nil, table.Row{constant.Value})))
	}
	return claim
}

// keptApart reports whether no key can be both jobs'.
func keptApart(a, b state.Claim) bool {
	for column, value := range a.Scope {
		if other, has := b.Scope[column]; has && other != value {
			return true
		}
	}
	return false
}

// claimTable records which rows the job fills, unless it clashes with another job.
// It needs the table's lock.
func (r *run) claimTable(ctx context.Context) error {
	return r.retry(ctx, func() error {
		claims, err := r.store.Claims(ctx)
		if err != nil {
			return err
		}
		var m mistakes
		var replaced []string
		own, stored := r.tableClaim(), false
		for _, other := range claims {
			switch {
			case other.TableID != own.TableID:
			case r.mayMeanAnotherTable(own, other):
				m.add("destination.table: %s leads to %s, which job %s fills; choose a name that differs in more than case, or write %[2]s if both jobs fill it",
					own.Spelling, r.destination.Shape().Name, other.Job)
			case other.Job == own.Job:
				stored = reflect.DeepEqual(own, other)
				if err := r.checkNamesake(ctx, own, other, &m); err != nil {
					return err
				}
			case keptApart(own, other):
			case other.Rows == own.Rows:
				// The job was renamed, or has a twin that reads the same rows.
				if own.Versions || !other.Versions {
					replaced = append(replaced, other.Job)
				}
			case other.Versions:
				m.add("destination.table: job %s keeps versions of other rows in %s, and would take this job's keys for deleted; "+
					"give each job a table of its own, or a key column with its own {value: …} in destination.map. If job %[1]s is retired, run: %[3]s",
					other.Job, r.destination.Shape().Name, r.store.ForgetClaimSQL())
			case own.Versions:
				m.add("destination.table: job %s adds other rows to %s, whose keys mode: versions would take for deleted; "+
					"give each job a table of its own, or a key column with its own {value: …} in destination.map. If job %[1]s is retired, run: %[3]s",
					other.Job, r.destination.Shape().Name, r.store.ForgetClaimSQL())
			}
		}
		if len(m) > 0 || stored && len(replaced) == 0 {
			return m.err(r.job.Name)
		}
		return r.store.SaveClaim(ctx, own, replaced)
	})
}

var lastWord = regexp.MustCompile(`[\pL\d_$#]+["\]\x60\s]*$`)

// mayMeanAnotherTable reports whether a job that would create its table has found one
// that another job names, with quotes, in another case.
func (s *session) mayMeanAnotherTable(own, other state.Claim) bool {
	bare := func(name string) string { return strings.TrimRight(lastWord.FindString(name), "\"]` ") }
	name := bare(s.destination.Shape().Name)
	return s.job.Destination.Create && own.Rows != other.Rows && !keptApart(own, other) &&
		bare(own.Spelling) != name && strings.HasSuffix(other.Spelling, `"`+name+`"`)
}

// checkNamesake stops a job whose name was last used for another source, where going on
// would cost that source its live keys or the work of a paused plan.
func (r *run) checkNamesake(ctx context.Context, own, last state.Claim, m *mistakes) error {
	if own.Source == last.Source || r.options.Restart {
		return nil
	}
	runs, err := r.store.Runs(ctx, 1)
	paused := len(runs) > 0 && runs[0].Outcome == string(Paused)
	if (own.Versions || last.Versions) && !keptApart(own, last) || paused {
		m.add("a job of this name last filled %s from another source; if two jobs share the name, rename one; if the source has moved, run once with --restart",
			r.destination.Shape().Name)
	}
	return err
}
