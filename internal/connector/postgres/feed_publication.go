package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

// publication is what the catalog says about a feed's publication and its table.
//
// PostgreSQL refuses to update or delete in a published table that has no replica
// identity, and a new partition gets one only from a primary key. So a partitioned
// table without one is published by partition, which leaves new ones out until
// they are safe to add.
type publication struct {
	exists, allTables bool
	// lists says that it sends the table's changes under the table's own name, and
	// names that it has an entry for the table.
	lists, names bool
	// narrowed marks a row filter or a column list.
	narrowed, allOperations, splitsPartitions bool
	// mayAlter says that this login can create it, or change it and its tables.
	mayAlter bool
	// keyless marks a partitioned table with no primary key to hand down.
	keyless bool
	// unnamed are the table's partitions that have no entry.
	unnamed []string
	// checksGenerated marks PostgreSQL 18 and later, where a replica identity may
	// hold only generated columns that are published.
	checksGenerated, sendsGenerated, hasGenerated bool
	membership                                    membership
}

// Older servers lack some of the catalog's columns, hence to_jsonb.
const publicationQuery = treeOf + `SELECT p.oid IS NOT NULL, coalesce(puballtables, false),
		p.oid IS NOT NULL AND EXISTS (SELECT FROM pg_publication_tables t WHERE t.pubname = p.pubname AND schemaname = nspname AND tablename = c.relname),
		r.oid IS NOT NULL, members.narrowed,
		coalesce(pubinsert AND pubupdate AND pubdelete AND pubtruncate, true), coalesce(c.relkind = 'p' AND NOT pubviaroot, false),
		pg_has_role(c.relowner, 'USAGE') AND (members.owned OR NOT keyless)
			AND coalesce(pg_has_role(pubowner, 'USAGE'), has_database_privilege(current_database(), 'CREATE')),
		keyless, members.unnamed, current_setting('server_version_num')::int >= 180000,
		coalesce(to_jsonb(p) ->> 'pubgencols' = 's', false),
		EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated = 's' AND NOT attisdropped),
		coalesce(r.oid, p.oid, 0)
	FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
	LEFT JOIN pg_publication p ON pubname = $2
	LEFT JOIN pg_publication_rel r ON prpubid = p.oid AND prrelid = c.oid,
	LATERAL (SELECT c.relkind = 'p' AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND indimmediate AND indisvalid)) AS k (keyless),
	LATERAL (SELECT bool_or(coalesce(to_jsonb(e) ->> 'prqual', to_jsonb(e) ->> 'prattrs') IS NOT NULL),
			bool_and(pg_has_role(m.relowner, 'USAGE')),
			array_agg(format('%I.%I', s.nspname, m.relname) ORDER BY m.oid) FILTER (WHERE m.relkind = 'r' AND e.oid IS NULL)
		FROM tree JOIN pg_class m USING (oid) JOIN pg_namespace s ON s.oid = m.relnamespace
		LEFT JOIN pg_publication_rel e ON e.prpubid = p.oid AND e.prrelid = m.oid) AS members (narrowed, owned, unnamed)
	WHERE c.oid = $1 AND c.oid = to_regclass($3)`

func (f *feed) describePublication(ctx context.Context, c *pgx.Conn) (publication, error) {
	p := publication{membership: membership{table: f.source.oid}}
	err := c.QueryRow(ctx, publicationQuery, f.source.oid, f.name, f.source.from).Scan(&p.exists, &p.allTables, &p.lists, &p.names,
		&p.narrowed, &p.allOperations, &p.splitsPartitions, &p.mayAlter, &p.keyless, &p.unnamed,
		&p.checksGenerated, &p.sendsGenerated, &p.hasGenerated, &p.membership.entry)
	if errors.Is(err, pgx.ErrNoRows) {
		return p, f.reshaped() // the name now means another table, or none
	}
	if p.byPartition() && !p.names {
		p.membership.entry = 0 // the partitions' entries are part of the feed's basis
	}
	return p, err
}

// byPartition reports whether the publication is to name the table's partitions.
// One that a DBA made for a whole database or schema cannot.
func (p publication) byPartition() bool { return p.keyless && !p.allTables && (p.names || !p.lists) }

// reaches reports whether the publication has had the table ever since a position
// with this membership.
func (p publication) reaches(then membership) bool {
	if p.membership.entry == 0 {
		return p.exists && then.table == p.membership.table
	}
	return p.lists && then == p.membership
}

// publish returns the statement that creates the publication.
func (f *feed) publish(p publication) string {
	tables, options := " FOR TABLE "+f.source.from, "publish_via_partition_root = true"
	if p.keyless {
		if tables = ""; len(p.unnamed) > 0 {
			tables = " FOR TABLE " + strings.Join(p.unnamed, ", ")
		}
	}
	if p.checksGenerated {
		options += ", publish_generated_columns = stored"
	}
	return fmt.Sprintf("CREATE PUBLICATION %s%s WITH (%s)", quote(f.name), tables, options)
}

// checkPublication adds to found what only a DBA may put right, and returns the
// statements that this login will run.
func (f *feed) checkPublication(p publication, found *faults) (repairs []string) {
	repair := func(reason string, statements ...string) {
		if p.mayAlter {
			repairs = append(repairs, statements...)
		} else {
			found.add(reason, statements...)
		}
	}
	const unpublished = "the login may not publish the table"
	alter, drop := "ALTER PUBLICATION "+quote(f.name), "DROP PUBLICATION "+quote(f.name)
	switch {
	case !p.exists:
		repair(unpublished, f.publish(p))
		return repairs
	case p.splitsPartitions && !p.byPartition():
		found.add("the publication sends each partition under its own name", drop, f.publish(p))
		return nil
	case p.allTables && !p.lists:
		found.add("the publication sends the table under its parent's name", drop, f.publish(p))
		return nil
	case p.narrowed:
		found.add("the publication has a row filter or a column list", alter+" SET TABLE "+f.source.from)
	case p.byPartition():
		if p.names {
			repair("the table has no primary key, so its publication would block updates in each new partition", alter+" DROP TABLE "+f.source.from)
		}
		if len(p.unnamed) > 0 {
			repair("the login may not publish the table's partitions", alter+" ADD TABLE "+strings.Join(p.unnamed, ", "))
		}
	case !p.lists:
		repair(unpublished, alter+" ADD TABLE "+f.source.from)
	}
	if p.checksGenerated && !p.sendsGenerated && (p.hasGenerated || p.mayAlter && p.names) {
		repair("the publication leaves out a generated column, which blocks the table's updates", alter+" SET (publish_generated_columns = stored)")
	}
	if !p.allOperations {
		repair("the publication leaves out some operations", alter+" SET (publish = 'insert, update, delete, truncate')")
	}
	return repairs
}

// blockingQuery says whether the server refuses updates of the table $1 because of
// the publication $2, if this login owns that.
const blockingQuery = treeOf + `SELECT EXISTS (SELECT FROM pg_publication p, tree JOIN pg_class c USING (oid)
	WHERE pubname = $2 AND (pubupdate OR pubdelete) AND pg_has_role(pubowner, 'USAGE') AND relkind = 'r'
	AND EXISTS (SELECT FROM pg_publication_rel WHERE prpubid = p.oid AND prrelid IN (c.oid, $1))
	AND CASE relreplident
		WHEN 'f' THEN EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND NOT attisdropped
			AND (attgenerated = 'v' OR attgenerated = 's' AND to_jsonb(p) ->> 'pubgencols' = 'n'))
		ELSE NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indimmediate AND indisvalid
			AND (relreplident = 'd' AND indisprimary OR relreplident = 'i' AND indisreplident))
	END)`

// unblock stops publishing updates and deletes if a change of the table has made
// the server refuse them. They are published again once the setup is sound.
func (f *feed) unblock(ctx context.Context, c *pgx.Conn) (blocked bool, err error) {
	if err := c.QueryRow(ctx, blockingQuery, f.source.oid, f.name).Scan(&blocked); !blocked || err != nil {
		return false, err
	}
	return true, c.PgConn().Exec(ctx, "ALTER PUBLICATION "+quote(f.name)+" SET (publish = 'insert, truncate')").Close()
}
