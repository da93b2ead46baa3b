package postgres

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/internal/base/backoff"
)

var _ dialect.Slotted = (*database)(nil)

// slot is a replication slot, and the end of its server's log.
type slot struct {
	// exists is set only for one of ours: of pgoutput, in this database. foreign is set for another with its name.
	exists, foreign bool
	// invalid is set once the server has discarded what it kept.
	invalid         bool
	confirmed, head uint64
	retained        int64
	// reader is the process that is using it, or empty.
	reader string
}

// selectSlot goes through JSON for the columns that not every version has.
const selectSlot = `SELECT head - '0/0', s.plugin = 'pgoutput' AND s.database = current_database(), s.slot_name IS NOT NULL,
	to_jsonb(s) @> '{"wal_status": "lost"}' OR to_jsonb(s) @> '{"conflicting": true}' OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL,
	s.confirmed_flush_lsn - '0/0', head - s.restart_lsn, s.active_pid
FROM (SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_flush_lsn() END AS head) h
LEFT JOIN pg_catalog.pg_replication_slots s ON s.slot_name = `

func (s *logServer) slot(ctx context.Context) (slot, error) {
	r, err := s.askRow(ctx, selectSlot+quote(s.names.Slot))
	if err != nil {
		return slot{}, err
	}
	found := slot{head: uint64(number(r[0])), exists: r[1] == "t", foreign: r[1] != "t" && r[2] == "t"}
	if found.exists {
		found.invalid, found.confirmed, found.retained, found.reader = r[3] == "t", uint64(number(r[4])), number(r[5]), r[6]
	}
	return found, nil
}

// dropSlot waits for the slot's reader to let go, after ending it if evict is set.
func (s *logServer) dropSlot(ctx context.Context, evict bool) error {
	const patience, pause = 10 * time.Second, 50 * time.Millisecond
	for began := time.Now(); ; {
		found, err := s.slot(ctx)
		switch {
		case err != nil || !found.exists:
			return err
		case found.reader == "":
			_, err = s.ask(ctx, s.db.DropSlotSQL(s.names.Slot))
			return err
		case time.Since(began) > patience:
			return fmt.Errorf("%w %s, as process %s", dialect.ErrSlotInUse, s.names.Slot, found.reader)
		case evict:
			_, err = s.ask(ctx, "SELECT pg_terminate_backend("+found.reader+")")
		}
		if err := cmp.Or(err, backoff.Sleep(ctx, pause)); err != nil {
			return err
		}
	}
}

func (db *database) DropSlot(ctx context.Context, name string) (dropped bool, err error) {
	return db.withSlot(ctx, name, func(s *logServer, _ slot) (bool, error) { return true, s.dropSlot(ctx, false) })
}

func (db *database) BoundSlot(ctx context.Context, name string, most int64) (dropped bool, err error) {
	return db.withSlot(ctx, name, func(s *logServer, found slot) (bool, error) {
		if found.retained <= most {
			return false, nil
		}
		return true, s.dropSlot(ctx, true)
	})
}

// withSlot calls use on a connection of its own, if the slot exists.
func (db *database) withSlot(ctx context.Context, name string, use func(*logServer, slot) (bool, error)) (bool, error) {
	s, err := db.connectForLog(ctx, dialect.LogNames{Slot: name})
	if err != nil {
		return false, err
	}
	defer s.Close()
	found, err := s.slot(ctx)
	if err != nil || !found.exists {
		return false, err
	}
	return use(s, found)
}

func (*database) DropSlotSQL(name string) string {
	return "SELECT pg_drop_replication_slot(" + quote(name) + ");"
}
