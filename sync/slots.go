package sync

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"

	"deltasync/internal/connector"
)

// slot asks the source what it keeps for the logical feed of this name.
func (s *session) slot(ctx context.Context, name string) Slot {
	source, ok := s.source.(connector.FeedSource)
	if !ok {
		return Slot{Name: name, Error: errNoFeeds.Error()}
	}
	slot := Slot{Name: name}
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

// otherSlots returns the slots that feed the same table from the same source
// under another job's name. A job that is renamed leaves one.
func (s *session) otherSlots(ctx context.Context) (slots []Slot, err error) {
	if s.job.Changes.Feed != LogicalFeed {
		return nil, nil
	}
	feeds, err := s.store.OtherFeeds(ctx, s.origin())
	for _, other := range feeds {
		if slot := s.slot(ctx, other.Feed); slot.Retire != "" {
			slot.Job = other.Job
			slots = append(slots, slot)
		}
	}
	return slots, err
}

func (s Slot) leftBehind() string {
	return fmt.Sprintf("the slot %s of the job %s, which filled this table from the same source, holds %s of WAL; if that job was renamed or removed, retire it",
		s.Name, s.Job, humanize.IBytes(uint64(max(s.WALBytes, 0))))
}

func (r *run) warnOfOtherSlots(ctx context.Context) {
	slots, _ := r.otherSlots(ctx) // the pass meets the same fault, and retries it
	for _, slot := range slots {
		r.log.WarnContext(ctx, slot.leftBehind(), "with", slot.Retire)
	}
}

func (d *doctor) checkOtherSlots(ctx context.Context) {
	slots, _ := d.otherSlots(ctx) // checkState reports state tables that cannot be read
	for _, slot := range slots {
		d.find(levelWarning, slot.Retire, "%s", slot.leftBehind())
	}
}
