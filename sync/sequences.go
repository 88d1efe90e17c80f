package sync

import (
	"context"
	"strings"

	"deltasync/internal/connector"
)

// warnOfStuckSequences tells of identity values that other programs' inserts may meet.
func (r *run) warnOfStuckSequences(ctx context.Context) {
	sequenced, ok := r.destination.(connector.Sequenced)
	if !ok || r.pairs == nil || r.tally.summary.Inserted == 0 || r.options.DryRun {
		return
	}
	if statements := sequenced.StuckSequences(r.pairs.written()); len(statements) > 0 {
		r.log.WarnContext(ctx, "this login may not move a sequence past the identity values that were copied, so another program's insert may collide with them",
			"a_dba_can_run", strings.Join(statements, "; "))
	}
}
