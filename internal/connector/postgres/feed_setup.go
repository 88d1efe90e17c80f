package postgres

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"
)

// treeOf lists the table $1 with its partitions.
const treeOf = "WITH RECURSIVE tree (oid) AS (SELECT $1::oid UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = tree.oid) "

// faults is all that stands in a feed's way, with the statements that clear it.
type faults struct {
	reasons, statements []string
	restart             bool
}

func (f *faults) add(reason string, statements ...string) {
	f.reasons, f.statements = append(f.reasons, reason), append(f.statements, statements...)
}

func (f *faults) addSetting(reason, name string, value string) {
	f.add(reason, fmt.Sprintf("ALTER SYSTEM SET %s = %s", name, value))
	f.restart = true
}

// setup is what a feed has on the server so far.
type setup struct {
	slot        slot
	publication publication
	// repairs are the statements that make the publication what it must be.
	repairs []string
}

// checkSetup fails unless Start can make all that is missing.
func (f *feed) checkSetup(ctx context.Context, c *pgx.Conn) (s setup, err error) {
	var found faults
	if err = f.checkTable(ctx, c, &found); err != nil {
		return s, err
	}
	if err = f.refuseSynchronous(ctx, c); err != nil {
		return s, err
	}
	if s.slot, err = f.describeSlot(ctx, c); err != nil {
		return s, err
	}
	if err = f.checkServer(ctx, c, s.slot, &found); err != nil {
		return s, err
	}
	if s.publication, err = f.describePublication(ctx, c); err != nil {
		return s, err
	}
	s.repairs = f.checkPublication(s.publication, &found)
	if len(found.reasons) == 0 {
		return s, nil
	}
	remedy := "a DBA must run"
	if found.restart {
		remedy = "a DBA must run these one by one and then restart the server"
	}
	return s, invalid("feed: logical is not set up for %s (%s); %s: %s;", f.source.from,
		strings.Join(found.reasons, "; "), remedy, dialect{}.Printable(strings.Join(found.statements, "; ")))
}

func (f *feed) checkTable(ctx context.Context, c *pgx.Conn, found *faults) error {
	var (
		exists, plain, inherited, standby bool
		virtual                           *string
		unlogged, partial                 []string
	)
	err := c.QueryRow(ctx, treeOf+`SELECT count(*) > 0, coalesce(bool_and(relkind IN ('r', 'p')), true),
			coalesce(bool_or(c.oid <> $1 AND NOT relispartition), false), pg_is_in_recovery(),
			(SELECT min(attname) FROM pg_attribute WHERE attrelid = $1 AND attgenerated = 'v' AND NOT attisdropped),
			array_agg(format('ALTER TABLE %I.%I SET LOGGED', nspname, relname) ORDER BY c.oid) FILTER (WHERE relpersistence <> 'p' AND relkind = 'r'),
			array_agg(format('ALTER TABLE %I.%I REPLICA IDENTITY FULL', nspname, relname) ORDER BY c.oid) FILTER (WHERE relreplident <> 'f')
		FROM tree JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = relnamespace`,
		f.source.oid).Scan(&exists, &plain, &inherited, &standby, &virtual, &unlogged, &partial)
	switch {
	case err != nil:
		return err
	case !exists:
		return f.reshaped()
	case !plain:
		return invalid("feed: logical cannot follow %s, which is a view or has a foreign table's rows; name a table, or use changes.cursor", f.source.from)
	case inherited:
		return invalid("feed: logical cannot follow %s, which other tables inherit from; give each child a job, or use changes.cursor", f.source.from)
	case standby:
		return invalid("feed: logical cannot read from %s, which is a standby; put the primary in source.url", f.source.db.Address())
	case virtual != nil:
		return invalid("feed: logical would make PostgreSQL refuse all updates and deletes of %s, since it cannot publish the virtual generated column %s; "+
			"make the column STORED, or use changes.cursor", f.source.from, quote(*virtual))
	}
	if len(unlogged) > 0 {
		found.add("the table is unlogged", unlogged...)
	}
	if len(partial) > 0 {
		found.add("updates and deletes do not log the whole row", partial...)
	}
	return nil
}

func (f *feed) checkServer(ctx context.Context, c *pgx.Conn, s slot, found *faults) error {
	const spare = 10
	var (
		level, login          string
		slots, taken, senders int
		allowed, amazon       bool
	)
	// Amazon RDS gives the right through a role.
	err := c.QueryRow(ctx, `SELECT current_setting('wal_level'), current_setting('max_replication_slots')::int,
			(SELECT count(*) FROM pg_replication_slots), current_setting('max_wal_senders')::int, rolname,
			rolsuper OR rolreplication OR coalesce(pg_has_role(oid, amazon::oid, 'USAGE'), false), amazon IS NOT NULL
		FROM pg_roles, to_regrole('rds_replication') AS amazon WHERE rolname = session_user`,
	).Scan(&level, &slots, &taken, &senders, &login, &allowed, &amazon)
	if err != nil {
		return err
	}
	if level != "logical" {
		found.addSetting("wal_level is "+level, "wal_level", "logical")
	}
	if !s.exists && taken >= slots {
		found.addSetting("no replication slot is free", "max_replication_slots", fmt.Sprint(slots+spare))
	}
	if senders == 0 {
		found.addSetting("max_wal_senders is 0", "max_wal_senders", fmt.Sprint(spare))
	}
	if !allowed {
		grant := "ALTER ROLE " + quote(login) + " REPLICATION"
		if amazon {
			grant = "GRANT rds_replication TO " + quote(login)
		}
		found.add("the login may not replicate", grant)
	}
	return nil
}

// standbyName matches a name in synchronous_standby_names, with or without quotes.
var standbyName = regexp.MustCompile(`"((?:[^"]|"")*)"|([^\s,()"]+)`)

// refuseSynchronous keeps the feed from counting as a synchronous standby. Every
// commit on the server would wait for it, and would have no replica.
func (f *feed) refuseSynchronous(ctx context.Context, c *pgx.Conn) error {
	var standbys, own string
	if err := c.QueryRow(ctx, "SELECT current_setting('synchronous_standby_names'), current_setting('application_name')").Scan(&standbys, &own); err != nil {
		return err
	}
	for _, match := range standbyName.FindAllStringSubmatch(standbys, -1) {
		if name := strings.ReplaceAll(match[1], `""`, `"`) + match[2]; name == "*" || strings.EqualFold(name, own) {
			return invalid("feed: logical would count as a synchronous standby of %s and hold up every commit, since synchronous_standby_names is '%s'; "+
				"have a DBA list the real standbys by name there, or use changes.cursor", f.source.db.Address(), oneLine(standbys))
		}
	}
	return nil
}
