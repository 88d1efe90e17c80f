package doctor

import (
	"context"
	"strings"

	"deltasync/internal/status"
)

func (d *doctor) checkUnpaired() {
	u := d.job.Pairs.Unpaired
	if len(u.Source) > 0 {
		d.find(levelNote, "to keep one, pair it in destination.map or add it to the destination",
			"these source columns are not copied: %s", strings.Join(u.Source, ", "))
	}
	if len(u.Destination) > 0 {
		d.find(levelNote, "pair each in destination.map, or map it to {default: true}",
			"nothing fills these destination columns: %s", strings.Join(u.Destination, ", "))
	}
}

func (d *doctor) checkOtherSlots(ctx context.Context) {
	slots, _ := status.OtherSlots(ctx, d.job) // checkState reports state tables that cannot be read
	for _, slot := range slots {
		d.find(levelWarning, slot.Retire, "%s", slot.LeftBehind())
	}
}
