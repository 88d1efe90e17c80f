package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"deltasync/internal/connector"
	"deltasync/internal/table"
)

// basis is what the catalog said when the feed last stood for the whole table.
// DDL can change rows without logging them, but not without changing the catalog.
// It is stored as JSON.
type basis struct {
	// Facts map each object that the rows depend on to the version of its entries.
	Facts map[string]string `json:"facts"`
	// Started is when the server started.
	Started string `json:"started"`
	// Swept is where the log ended when the basis last called for a sweep.
	Swept pglogrepl.LSN `json:"swept"`

	partitions map[uint32]partition
}

const serverStart = "extract(epoch FROM pg_postmaster_start_time())::text"

// factsQuery lists the facts about the table $1, its publication $2 and its columns
// $3, with the OID of each partition. An entry's xmin changes whenever it is
// altered, even to what it was. The table's own file does not count while it is
// published by name, since it cannot then be unlogged, and TRUNCATE is logged.
const factsQuery = treeOf + `, copied AS (SELECT attname, attnum, xmin, atttypid FROM pg_attribute WHERE attrelid = $1 AND attname = ANY ($3::name[])),
	types (oid) AS (SELECT atttypid FROM copied UNION SELECT part FROM types JOIN pg_type t USING (oid), LATERAL (
		VALUES (t.typbasetype), (t.typelem) UNION ALL SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid)
		UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0) AS parts (part))
	SELECT format('the column %I', attname), concat_ws(' ', attnum, xmin), 0::oid, false FROM copied
	UNION ALL SELECT format('label %s of the type %I', e.oid, typname), e.xmin::text, 0, false
		FROM types JOIN pg_type t USING (oid) JOIN pg_enum e ON enumtypid = t.oid
	UNION ALL SELECT format('the type %I (OID %s)', typname, t.oid), string_agg(attnum::text, ' ' ORDER BY attnum), 0, false
		FROM types JOIN pg_type t USING (oid) JOIN pg_attribute ON attrelid = typrelid AND attnum > 0 AND NOT attisdropped GROUP BY t.oid, typname
	UNION ALL SELECT format('the publication %I', pubname), concat_ws(' ', oid, xmin), 0, false FROM pg_publication WHERE pubname = $2
	UNION ALL SELECT CASE WHEN c.oid = $1 THEN 'the table' ELSE format('the partition %I (OID %s)', relname, c.oid) END,
		concat_ws(' ', r.oid, i.xmin, CASE WHEN c.oid <> $1 OR r.oid IS NULL THEN relfilenode END),
		CASE WHEN c.oid = $1 THEN 0 ELSE c.oid END, relkind = 'r'
		FROM tree JOIN pg_class c USING (oid) LEFT JOIN pg_inherits i ON inhrelid = c.oid AND c.oid <> $1
		LEFT JOIN pg_publication_rel r ON prrelid = c.oid AND prpubid = (SELECT oid FROM pg_publication WHERE pubname = $2)`

// partition is a part of the table, at any depth. Only a leaf holds rows.
type partition struct {
	fact string
	leaf bool
}

func (f *feed) describeBasis(ctx context.Context, c *pgx.Conn) (basis, error) {
	b := basis{Facts: make(map[string]string), partitions: make(map[uint32]partition)}
	var (
		name, version string
		oid           uint32
		leaf          bool
	)
	rows, _ := c.Query(ctx, factsQuery, f.source.oid, f.name, columnNames(f.columns)) // the rows carry the error
	if _, err := pgx.ForEachRow(rows, []any{&name, &version, &oid, &leaf}, func() error {
		if b.Facts[name] = version; oid != 0 {
			b.partitions[oid] = partition{name, leaf}
		}
		return nil
	}); err != nil {
		return b, err
	}
	err := c.QueryRow(ctx, "SELECT "+serverStart).Scan(&b.Started)
	return b, err
}

func columnNames(columns []table.Column) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return names
}

func (f *feed) Review(ctx context.Context, at connector.Position, stored string) (review connector.Review, err error) {
	err = f.source.db.use(ctx, func(c *pgx.Conn) error {
		now, err := f.describeBasis(ctx, c)
		if err != nil {
			return err
		}
		var old basis
		if json.Unmarshal([]byte(stored), &old) != nil {
			review.Bypassed = "nothing shows whether the table was altered since the last sweep"
		} else if review.Bypassed, err = f.compare(ctx, c, at, old, now); err != nil {
			return err
		}
		if now.Swept = old.Swept; review.Bypassed != "" {
			// What an open transaction wrote while it was not published never comes from the slot.
			if err := f.awaitWriters(ctx, c); err != nil {
				return err
			}
			if err := c.QueryRow(ctx, endQuery).Scan(&now.Swept); err != nil {
				return err
			}
		}
		text, err := json.Marshal(now)
		f.basis, review.Basis = now, string(text)
		return err
	})
	return review, err
}

// compare says why rows may have changed outside the feed since the old basis, if they may.
func (f *feed) compare(ctx context.Context, c *pgx.Conn, at connector.Position, old, now basis) (string, error) {
	for _, name := range slices.Sorted(maps.Keys(old.Facts)) {
		if now.Facts[name] != old.Facts[name] {
			return name + " was altered, emptied or removed", nil
		}
	}
	for oid, part := range now.partitions {
		if _, known := old.Facts[part.fact]; known || !part.leaf {
			continue
		}
		// TRUNCATE gives a table a file with another number than its OID.
		var unused bool
		if err := c.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_class WHERE oid = $1
			AND relfilenode = oid AND pg_relation_size(oid) = 0)`, oid).Scan(&unused); err != nil {
			return "", err
		}
		if !unused {
			return part.fact + " is new, and may have come with rows", nil
		}
	}
	s, err := f.describeSlot(ctx, c)
	return old.restored(s, at), err
}

// restored says why the server may be an older copy of itself, if it may. Once its
// log has grown past the position, a copy differs only in that its slot is behind.
// A restart can set a slot back too.
func (b basis) restored(s slot, at connector.Position) string {
	if !s.exists || s.serverStart == b.Started || s.confirmed >= lsnOf(at) {
		return ""
	}
	return fmt.Sprintf("the server has started again with the slot at %s, before %s, so it may have been restored", s.confirmed, lsnOf(at))
}

func bypassed(why string) error {
	return &connector.Error{Err: fmt.Errorf("%w: %s", connector.ErrBypassed, why)}
}
