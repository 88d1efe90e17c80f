package sqlserver

import (
	"context"
	"time"
)

// readTimes finds when the page's transactions committed. The server keeps that by its
// own clock, so today's offset from UTC stands in for that of the time.
func (c *captureStream) readTimes(ctx context.Context, s *session) error {
	var bounds [2]lsn
	for i, n := range []int{0, c.page.Len() - 1} {
		row, err := c.page.At(n)
		if err != nil {
			return err
		}
		bounds[i] = entry(row).place().commit
	}
	rows, err := s.list(ctx, sqlText("SELECT start_lsn, DATEADD(minute, -DATEPART(TZOFFSET, SYSDATETIMEOFFSET()), tran_end_time) FROM cdc.lsn_time_mapping "+
		"WHERE start_lsn BETWEEN CAST(@ds1 AS binary(10)) AND CAST(@ds2 AS binary(10)) AND tran_end_time IS NOT NULL "+
		"AND start_lsn IN (SELECT "+reference(commitColumn)+" FROM "+c.instance.changeTable()+")", bounds[0][:], bounds[1][:]))
	c.committed = make(map[lsn]time.Time, len(rows))
	for _, row := range rows {
		c.committed[lsnOf(row[0])] = row[1].Time()
	}
	return err
}
