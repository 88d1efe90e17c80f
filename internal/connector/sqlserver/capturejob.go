package sqlserver

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"time"
)

// progress is how far the capture job has got. Its times are on the server's
// clock, and are zero where there is none.
type progress struct {
	clock time.Time
	// captured is the last commit that is in the change tables, made at committed.
	captured  lsn
	committed time.Time
	idle      idleScans
	// running is the scan that has not ended yet: its session, and its counts so far.
	running [3]int64
}

// idleScans is the latest series of scans that found nothing new in the log. They
// share one session, of which only the count is documented to change.
type idleScans struct {
	session, count int64
	began, ended   time.Time
}

func (s idleScans) follows(other idleScans) bool {
	return cmp.Or(cmp.Compare(s.session, other.session), cmp.Compare(s.count, other.count)) > 0
}

const lastIdleScans = `SELECT TOP (1) session_id, empty_scan_count, start_time, end_time FROM sys.dm_cdc_log_scan_sessions
WHERE session_id > 0 AND empty_scan_count > 0 AND error_count = 0 AND end_time IS NOT NULL ORDER BY session_id DESC`

const runningScan = `SELECT TOP (1) session_id, log_record_count, command_count FROM sys.dm_cdc_log_scan_sessions
WHERE session_id > 0 AND error_count = 0 AND end_time IS NULL ORDER BY session_id DESC`

const lastCaptured = `SELECT GETDATE(), m.start_lsn, m.tran_end_time, m.tran_id FROM (SELECT 1 AS one) AS clock
LEFT JOIN (SELECT TOP (1) start_lsn, tran_end_time, tran_id FROM cdc.lsn_time_mapping ORDER BY start_lsn DESC) AS m ON 1 = 1`

// captureProgress reads the scans first, so that captured covers what they saw.
func (db *database) captureProgress(ctx context.Context, s *session) (p progress, err error) {
	if !db.babelfish {
		scans, err := s.list(ctx, sqlText(lastIdleScans))
		if err != nil {
			return p, err
		}
		for _, scan := range scans {
			p.idle = idleScans{scan[0].Int, scan[1].Int, scan[2].Time(), scan[3].Time()}
		}
		if scans, err = s.list(ctx, sqlText(runningScan)); err != nil {
			return p, err
		}
		for _, scan := range scans {
			p.running = [3]int64{scan[0].Int, scan[1].Int, scan[2].Int}
		}
	}
	row, err := s.one(ctx, sqlText(lastCaptured))
	if err != nil {
		return p, err
	}
	p.clock, p.captured = row[0].Time(), lsnOf(row[1])
	// An entry with no transaction is the job's own, and has the time of its writing.
	if len(bytes.Trim(row[3].Bytes, "\x00")) > 0 {
		p.committed = row[2].Time()
	}
	return p, nil
}

// moment is the time of the first progress that it is shown.
type moment struct {
	at   time.Time
	idle idleScans
	// scans counts the idle scans that have ended since. The first may have begun before.
	scans int
}

// passed reports whether every commit before the moment has been captured.
func (m *moment) passed(p progress) bool {
	// A local clock is set back in autumn, which leaves earlier times in its future.
	if m.at.IsZero() || p.clock.Before(m.at) {
		*m = moment{at: p.clock, idle: p.idle}
	}
	if p.idle.follows(m.idle) {
		m.idle, m.scans = p.idle, m.scans+1
	}
	since := func(t time.Time) bool { return t.After(m.at) && !t.After(p.clock) }
	return since(p.committed) || m.scans > 1 || since(p.idle.began) && !p.idle.ended.Before(p.idle.began)
}

// stallDetector notices a capture job that neither captures nor scans.
type stallDetector struct {
	last  progress
	moved time.Time
}

func (p *stallDetector) check(now progress, patience time.Duration) error {
	// A scan's counts stand still while it writes a large transaction.
	const longScan = 30
	if p.moved.IsZero() || now.captured != p.last.captured || now.idle != p.last.idle || now.running != p.last.running {
		p.last, p.moved = now, time.Now()
	}
	if now.running[0] != 0 {
		patience *= longScan
	}
	if time.Since(p.moved) <= patience {
		return nil
	}
	return fmt.Errorf("the capture job has made no progress in %s; check that SQL Server Agent is running and that this is the primary replica, "+
		"look in sys.dm_cdc_errors, and start the job with EXEC sys.sp_cdc_start_job @job_type = N'capture'", patience)
}
