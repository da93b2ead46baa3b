package lifecycle

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// capture is what the log has to do in a history.
type capture int

const (
	pollsOnly capture = iota
	// logBesideSweeps tests that the two get along. With logAlone no sweep covers for it but those that are owed.
	logBesideSweeps
	logAlone
)

// logServers are those of the histories that follow the log. The rig's own logs name no rows.
var logServers = map[engine]*testrig.Lazy{
	mysql:    {Launch: testrig.LaunchMySQL, Options: testrig.LogOptions(string(mysql))},
	mariadb:  {Launch: testrig.LaunchMariaDB, Options: testrig.LogOptions(string(mariadb))},
	postgres: {Launch: testrig.LaunchPostgres, Options: testrig.LogOptions(string(postgres))},
}

func closeLogServers() (err error) {
	for _, server := range logServers {
		err = errors.Join(err, server.Close())
	}
	return err
}

// drawCapture has a generator of its own, so that the histories without the log do not depend on it.
func drawCapture(seed uint64, s setup) capture {
	r := rand.New(rand.NewPCG(seed, 1))
	follows := s.source == fromTable && !s.hashesKey && !s.standingPolicy
	switch {
	case s.engine == sqlite || !s.sweeps || r.IntN(100) >= *logPercent:
		return pollsOnly
	case follows && !s.mirrors() && !s.bulk() && r.IntN(4) > 0:
		return logAlone
	}
	return logBesideSweeps
}

func captureKinds() []kind {
	besideSweeps := func(d *drawer) bool { return d.capture == logBesideSweeps }
	follows := func(d *drawer) bool { return d.capture != pollsOnly }
	return []kind{
		{"switch between log and polls", operations, 4, besideSweeps, fixed((*site).switchCapture)},
		{"lose the slot", topicChanges, 5, func(d *drawer) bool { return follows(d) && d.engine == postgres }, fixed((*site).loseSlot)},
	}
}

// publication returns the statements that publish every table. PostgreSQL would refuse to update a mirror's
// that has no key, unless it logs whole rows.
func (s setup) publication() []string {
	if s.capture == pollsOnly || s.engine != postgres {
		return nil
	}
	statements := []string{"CREATE PUBLICATION tidemark FOR ALL TABLES"}
	if s.mirrors() {
		statements = append(statements, `CREATE FUNCTION log_whole_rows() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
			EXECUTE (SELECT 'ALTER TABLE ' || object_identity || ' REPLICA IDENTITY FULL' FROM pg_event_trigger_ddl_commands() WHERE object_type = 'table' LIMIT 1);
			END $$`,
			"CREATE EVENT TRIGGER log_whole_rows ON ddl_command_end WHEN TAG IN ('CREATE TABLE') EXECUTE FUNCTION log_whole_rows()")
	}
	return statements
}

// withSlot keeps apart the slots of histories that share a server.
func (s *site) withSlot(c harness.Settings) harness.Settings {
	if s.setup.engine == postgres && c["capture"] == "log" {
		return c.With("capture.slot", "tidemark_"+s.db.Name)
	}
	return c.With("capture.slot", "")
}

func (s *site) switchCapture() {
	other := map[string]string{"log": "poll", "poll": "log"}
	s.configure(s.withSlot(s.settings.With("capture", other[s.settings["capture"]])))
}

func (s *site) loseSlot() {
	const ours = " FROM pg_replication_slots WHERE database = current_database()"
	testrig.Eventually(s.t, "the slot to be dropped", func() bool {
		s.db.Exec(s.t, "SELECT pg_terminate_backend(active_pid, 1000)"+ours)
		_, err := s.db.Admin.Exec("SELECT pg_drop_replication_slot(slot_name)" + ours)
		return err == nil
	})
}

// hasReadTheLog reports whether the table has followed it up to some time.
func (t *tableStatus) hasReadTheLog(until time.Time) bool {
	return t.Log != nil && t.Log.State == "FOLLOWING" && t.Log.Lag != nil && *t.Log.Lag < time.Since(until).Milliseconds()
}
