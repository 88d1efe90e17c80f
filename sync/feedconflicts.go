package sync

import (
	"context"
	"slices"

	"deltasync/internal/connector"
	"deltasync/lookup"
)

// checksInserts reports whether a row that a feed inserts may be the second of its key.
func (p *pass) checksInserts() bool {
	return p.job.Mode != Versions && p.job.Duplicates != KeepFirst && !p.unique
}

// secondInserts returns the rows that a feed gave as inserted, whose key is taken, and
// for which the source has different rows now.
func (d *delivery) secondInserts(ctx context.Context, claim *lookup.Claim) (rejected []rejection, err error) {
	var positions []int
	var questions []question
	for n, position := range d.live {
		if claim.Verdicts[n] == lookup.New || !d.batch.inserts[position] {
			continue
		}
		q, err := d.batch.converter.fromSource(string(d.batch.sourceKeys.At(position)))
		if err != nil {
			return nil, err
		}
		positions, questions = append(positions, position), append(questions, q)
	}
	if len(positions) == 0 {
		return nil, nil
	}
	conflicting := make(map[string]bool)
	match := &connector.Keys{Columns: d.pairs.sourceKey(), Rows: sourceKeysOf(questions)}
	err = d.takeCensus(ctx, &census{match: match, values: true, each: func(key *keyCount) error {
		for _, spelling := range key.spellings {
			conflicting[string(spelling)] = key.conflicts()
		}
		return nil
	}})
	for _, position := range slices.DeleteFunc(positions, func(i int) bool { return !conflicting[string(d.batch.keys.At(i))] }) {
		rejected = append(rejected, rejection{refusal{reason: errDuplicate}, d.batch.rows, position})
	}
	return rejected, err
}
