package status

import (
	"context"

	"deltasync/internal/connector"
	"deltasync/internal/job"
	"deltasync/internal/report"
	"deltasync/internal/resolve"
)

// askSlot asks the source what it keeps for the logical feed of this name.
func askSlot(ctx context.Context, j *resolve.Job, name string) report.Slot {
	source, ok := j.Source.(connector.FeedSource)
	if !ok {
		return report.Slot{Name: name, Error: resolve.ErrNoFeeds.Error()}
	}
	slot := report.Slot{Name: name}
	feed, err := source.Feed(ctx, connector.FeedRequest{Kind: connector.Logical, Name: name, Purpose: connector.Inspect})
	if err == nil {
		slot.Name = feed.Name()
		slot.WALBytes, slot.Retire, err = feed.Held(ctx)
	}
	if err != nil {
		slot.Error = err.Error()
	}
	return slot
}

// OtherSlots returns the slots that feed the same table from the same source
// under another job's name. A job that is renamed leaves one.
func OtherSlots(ctx context.Context, j *resolve.Job) (slots []report.Slot, err error) {
	if j.Settings.Changes.Feed != job.LogicalFeed {
		return nil, nil
	}
	feeds, err := j.Store.OtherFeeds(ctx, j.Origin())
	for _, other := range feeds {
		if slot := askSlot(ctx, j, other.Feed); slot.Retire != "" {
			slot.Job = other.Job
			slots = append(slots, slot)
		}
	}
	return slots, err
}
