package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

func (db *database) CheckLog(ctx context.Context, names dialect.LogNames, tables []dialect.Table) (r dialect.LogReport, err error) {
	s, err := db.connectForLog(ctx, names)
	if err != nil {
		return r, err
	}
	defer s.Close()
	families, err := s.families(ctx, tables)
	if err != nil {
		return r, err
	}
	if r.Needs, err = s.needs(ctx, families); err != nil {
		return r, err
	}
	if r.Refusal() == nil {
		// Only this shows what pg_hba.conf, a pooler and max_wal_senders allow.
		if sender, err := s.connectSender(ctx); err != nil {
			r.Needs = append(r.Needs, dialect.LogNeed{Why: fmt.Sprintf("The log cannot be read: %v.", err)})
		} else {
			sender.close()
		}
	}
	r.Unfit = map[dialect.Table]string{}
	for i, f := range families {
		if unfit := f.unfitWhenPublished(); unfit != "" {
			r.Unfit[tables[i]] = unfit
		}
	}
	harms, err := s.harms(ctx)
	r.Needs = append(r.Needs, harms...)
	return r, err
}

// selectSetup gives the columns that setup names.
const selectSetup = `SELECT current_setting('wal_level'), quote_ident(current_user),
	(SELECT rolsuper OR rolreplication FROM pg_catalog.pg_roles WHERE rolname = current_user)
		OR EXISTS (SELECT FROM pg_catalog.pg_roles WHERE rolname = 'rds_replication' AND pg_has_role(oid, 'USAGE')),
	current_setting('max_slot_wal_keep_size', true), current_setting('server_version_num'), pg_is_in_recovery(),
	(SELECT count(*) FROM pg_catalog.pg_replication_slots) < current_setting('max_replication_slots')::int,
	(SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate FROM pg_catalog.pg_publication WHERE pubname = %s)`

// setup is what a server and an account are set to.
type setup struct {
	walLevel, account, keptAtMost string
	version                       int64
	replicates, standby, hasRoom  bool
	// hasPublication is set if that exists, and publishesAll if it has every kind of change.
	hasPublication, publishesAll bool
}

// needs returns what the server's settings and the account lack, for some tables.
func (s *logServer) needs(ctx context.Context, families []family) (needs []dialect.LogNeed, err error) {
	r, err := s.askRow(ctx, fmt.Sprintf(selectSetup, quote(s.names.Publication)))
	if err != nil {
		return nil, err
	}
	u := setup{walLevel: r[0], account: r[1], replicates: r[2] == "t", keptAtMost: r[3], version: number(r[4]), standby: r[5] == "t",
		hasRoom: r[6] == "t", hasPublication: r[7] != "", publishesAll: r[7] == "t"}
	slot, err := s.slot(ctx)
	if err != nil {
		return nil, err
	}
	add := func(wanted bool, need dialect.LogNeed) {
		if wanted {
			needs = append(needs, need)
		}
	}
	const decodesOnStandbys = 160000
	add(u.walLevel != "logical", dialect.LogNeed{SQL: []string{"ALTER SYSTEM SET wal_level = logical;"},
		Why: fmt.Sprintf("wal_level is %s, which does not support logical replication. Changing it takes a restart of the server.", u.walLevel)})
	add(u.standby && u.version < decodesOnStandbys, dialect.LogNeed{Why: "The server is a standby, whose log can be read only from version 16 on. Connect to the primary."})
	add(!u.replicates, dialect.LogNeed{Why: "The account may not read the log.", SQL: []string{"ALTER ROLE " + u.account + " REPLICATION;"}})
	add(slot.foreign, dialect.LogNeed{Why: fmt.Sprintf("Replication slot %s belongs to another database or program. Give another name in capture.slot.", s.names.Slot)})
	add(!slot.exists && !u.hasRoom, dialect.LogNeed{Why: "The server has no room for another replication slot. Drop one that is unused, or raise max_replication_slots."})
	add(u.keptAtMost == "-1", dialect.LogNeed{Advisory: true, SQL: []string{"ALTER SYSTEM SET max_slot_wal_keep_size = '10GB';", "SELECT pg_reload_conf();"},
		Why: "While no worker runs, the replication slot keeps the log without limit, and can fill the disk. Set a limit that suits the disk, and the server's other slots."})
	return append(needs, s.needsOfPublication(u, families)...), nil
}

// needsOfPublication names only the tables that can be followed. Publishing another could have its updates refused.
func (s *logServer) needsOfPublication(u setup, families []family) (needs []dialect.LogNeed) {
	var lacking []string
	for _, f := range families {
		if f.unfitWhenPublished() == "" && !f.isPublished() {
			lacking = append(lacking, f[0].Name)
		}
	}
	plain, tables := s.names.Publication, strings.Join(lacking, ", ")
	name := s.db.Syntax().Name(plain)
	if !u.hasPublication {
		why := fmt.Sprintf("There is no publication %s, and Tidemark never creates one. The tables' owner can create it.", plain)
		if families == nil {
			return []dialect.LogNeed{{Why: why + " tidemark check prints the statement."}}
		}
		const publishesRoots = 130000
		create := "CREATE PUBLICATION " + name
		if tables != "" {
			create += " FOR TABLE " + tables
		}
		// A partition that is read as a table of its own needs its changes under its own name.
		hasPartitions := func(f family) bool { return len(f) > 0 && !f[0].holdsRows() }
		if u.version >= publishesRoots && slices.ContainsFunc(families, hasPartitions) {
			create += " WITH (publish_via_partition_root = true)"
		}
		return []dialect.LogNeed{{Why: why, SQL: []string{create + ";"}}}
	}
	if !u.publishesAll {
		needs = append(needs, dialect.LogNeed{Why: fmt.Sprintf("Publication %s leaves out some kinds of change.", plain),
			SQL: []string{"ALTER PUBLICATION " + name + " SET (publish = 'insert, update, delete, truncate');"}})
	}
	if tables != "" {
		needs = append(needs, dialect.LogNeed{Advisory: true, Why: fmt.Sprintf("Publication %s lacks some tables, which are only polled and swept.", plain),
			SQL: []string{"ALTER PUBLICATION " + name + " ADD TABLE " + tables + ";"}})
	}
	return needs
}

// harms warns of each table whose updates and deletes the server refuses because it is in the publication.
func (s *logServer) harms(ctx context.Context) (needs []dialect.LogNeed, err error) {
	name := quote(s.names.Publication)
	listed, err := s.ask(ctx, "SELECT schemaname, tablename FROM pg_catalog.pg_publication_tables WHERE pubname = "+name+" ORDER BY 1, 2")
	if err != nil {
		return nil, err
	}
	var published []dialect.Table
	for _, r := range listed {
		published = append(published, dialect.Table{Namespace: r[0], Name: r[1]})
	}
	families, err := s.families(ctx, published)
	if err != nil {
		return nil, err
	}
	for _, f := range families {
		for i, r := range f {
			isOwn := i == 0 || !f[0].holdsRows()
			if harm := r.harm(f[0].HasList); harm != "" && isOwn && r.holdsRows() {
				needs = append(needs, dialect.LogNeed{Advisory: true, Why: fmt.Sprintf("Publication %s makes the server refuse the application's updates and deletes of %s, %s.",
					s.names.Publication, r.Name, harm)})
			}
		}
	}
	all, err := s.ask(ctx, "SELECT FROM pg_catalog.pg_publication WHERE puballtables AND pubname = "+name)
	if len(all) > 0 {
		needs = append(needs, dialect.LogNeed{Advisory: true, Why: fmt.Sprintf("Publication %s is for all tables, so the server will refuse the application's "+
			"updates and deletes of any table that is made without a primary key.", s.names.Publication)})
	}
	return needs, err
}

// harm says why the server refuses to change a published relation, with the remedy, or returns "".
func (r relation) harm(hasList bool) string {
	switch {
	case !r.hasIdentity():
		return "which has no primary key, or only a deferrable one. Take it out of the publication, or set REPLICA IDENTITY FULL"
	case hasList && r.Identity == "f":
		return "which has both a column list in the publication and REPLICA IDENTITY FULL. Publish all of its columns"
	}
	return ""
}
