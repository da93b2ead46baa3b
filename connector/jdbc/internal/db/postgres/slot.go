package postgres

import (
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

// dropSlot ends the slot's reader, which takes a moment to let go.
func (s *logServer) dropSlot(ctx context.Context) error {
	const tries, pause = 20, 100 * time.Millisecond
	for try := 1; ; try++ {
		found, err := s.slot(ctx)
		if err != nil || !found.exists {
			return err
		}
		statement := "SELECT pg_drop_replication_slot(" + quote(s.names.Slot) + ")"
		if found.reader != "" {
			statement = "SELECT pg_terminate_backend(" + found.reader + ")"
		}
		if _, err = s.ask(ctx, statement); err == nil && found.reader == "" {
			return nil
		}
		if try == tries {
			return fmt.Errorf("replication slot %s is in use by process %s", s.names.Slot, found.reader)
		}
		if err != nil {
			return err
		}
		if err := backoff.Sleep(ctx, pause/tries*time.Duration(try)); err != nil {
			return err
		}
	}
}

func (db *database) DropSlot(ctx context.Context, name string, least int64) (dropped bool, err error) {
	s, err := db.connectForLog(ctx, dialect.LogNames{Slot: name})
	if err != nil {
		return false, err
	}
	defer s.Close()
	found, err := s.slot(ctx)
	if err != nil || !found.exists || found.retained < least {
		return false, err
	}
	return true, s.dropSlot(ctx)
}

func (*database) DropSlotSQL(name string) string {
	return "SELECT pg_drop_replication_slot(" + quote(name) + ");"
}
