package lifecycle

import (
	"fmt"
	"time"
)

func faultKinds() []kind {
	server := func(d *drawer) bool { return d.engine != sqlite }
	notAView := func(d *drawer) bool { return d.source != fromView }
	// A policy takes a table off the log, and its sweeps are then too rare for a history.
	canHide := func(d *drawer) bool {
		return d.engine == postgres && notAView(d) && !d.standingPolicy && d.capture != logAlone
	}
	return []kind{
		{"database outage", faults, 3, server, (*drawer).databaseOutage},
		{"logins refused", faults, 1, server, (*drawer).refuseLogins},
		{"registry outage", faults, 2, func(d *drawer) bool { return d.avro }, (*drawer).registryOutage},
		{"broker outage", faults, 2, always, (*drawer).brokerOutage},
		{"table absent", faults, 3, notAView, (*drawer).absence},
		{"grant revoked", faults, 2, server, (*drawer).revoke},
		{"row-level security", faults, 6, canHide, (*drawer).hideRows},
		{"unreadable row", faults, 1, func(d *drawer) bool { return !d.mirrors() }, (*drawer).unreadableRow},
		{"oversized row", faults, 2, always, (*drawer).oversizedRow},
		{"null timestamps", faults, 4, func(d *drawer) bool { return d.present.nullsAt }, (*drawer).nullStamps},
		{"future timestamps", faults, 1, func(d *drawer) bool { return d.usesTime() || d.present.hasTimeCursor() }, (*drawer).futureStamps},
	}
}

// fault is a cause of trouble that stands until somebody ends it.
type fault struct {
	end event
	// needsRestart is set if the table may fail over it. Any other must heal by itself.
	needsRestart bool
	// byRemedy is set if the printed remedy is to be followed where there is one, before the fault is ended.
	byRemedy bool
}

// standing judges the site while a fault stands. The judge ends it when the status shows trouble.
func standing(begin, meanwhile event, f fault) event {
	return sequence(judgement(), begin, meanwhile, event{text: "judge while it stands", action: func(s *site) error {
		s.fault = &f
		if err := s.judge(); err != nil {
			return err
		}
		return s.endFault()
	}})
}

func (s *site) endFault() error {
	if s.fault == nil {
		return nil
	}
	end := s.fault.end
	s.fault = nil
	s.eventBegan = time.Now()
	return end.run(s)
}

// episode lets a fault pass after a moment or, one time in three, stand. Its end is drawn last, since
// what happens meanwhile may change the table.
func (d *drawer) episode(begin event, end func() event, meanwhile ...family) event {
	if d.IntN(3) == 0 {
		return standing(begin, d.insert(), fault{end: end()})
	}
	return sequence(begin, d.some(meanwhile...), d.moment(), end())
}

func (d *drawer) moment() event {
	return wait(oneOf[time.Duration](d.Rand, 100, 700, 1500) * time.Millisecond)
}

// beyondReach returns what can happen while the worker cannot read the table. A standalone worker
// does not start with a connector that it cannot validate.
func (d *drawer) beyondReach(more ...family) []family {
	if d.deployment == standalone {
		return append(more, writes)
	}
	return append(more, writes, restarts)
}

func (d *drawer) databaseOutage() event {
	restore := func() event { return act("restore", func(s *site) { s.databaseLink.Restore(s.t) }) }
	return d.episode(act("cut", func(s *site) { s.databaseLink.Cut() }), restore, d.beyondReach(schemaChanges)...)
}

// administer runs a statement about the connector's account.
func administer(statement string) event {
	return act(statement, func(s *site) { s.db.Exec(s.t, s.expand(statement)) })
}

func dropConnections() event {
	return act("drop the connections", func(s *site) {
		s.databaseLink.Cut()
		s.databaseLink.Restore(s.t)
	})
}

func (d *drawer) refuseLogins() event {
	refuse := spelling{mysql: "ALTER USER {user} ACCOUNT LOCK", postgres: "REVOKE CONNECT ON DATABASE {database} FROM {user}"}
	admit := spelling{mysql: "ALTER USER {user} ACCOUNT UNLOCK", postgres: "GRANT CONNECT ON DATABASE {database} TO {user}"}
	begin := sequence(administer(refuse.on(d.engine)), dropConnections())
	return d.episode(begin, func() event { return administer(admit.on(d.engine)) }, d.beyondReach(schemaChanges)...)
}

func (d *drawer) revoke() event {
	rights := spelling{mysql: "SELECT ON {database}.*", postgres: "SELECT ON ALL TABLES IN SCHEMA public"}.on(d.engine)
	begin := administer("REVOKE " + rights + " FROM {user}")
	if d.engine != postgres {
		// MySQL's open connections keep their rights to a database.
		begin = sequence(begin, dropConnections())
	}
	if d.mirrors() && d.IntN(2) == 0 {
		// MySQL does not list such a table, and yet it has not been dropped.
		begin = sequence(begin, wait(dropGrace+2*time.Second))
	}
	return d.episode(begin, func() event { return administer("GRANT " + rights + " TO {user}") }, writes)
}

// registryOutage restarts the task, which would otherwise not need the registry until its schema changes.
func (d *drawer) registryOutage() event {
	begin := act("cut, and restart the task", func(s *site) {
		s.registryLink.Cut()
		s.request("POST", "/restart?includeTasks=true")
	})
	restore := func() event { return act("restore", func(s *site) { s.registryLink.Restore(s.t) }) }
	return d.episode(begin, restore, d.beyondReach(schemaChanges)...)
}

// brokerOutage never stands, since a worker without Kafka has no tables to name.
func (d *drawer) brokerOutage() event {
	length := oneOf(d.Rand, 300*time.Millisecond, time.Second, sessionTimeout+time.Second)
	return sequence(act("cut", func(s *site) { s.brokerLink.Cut() }), d.some(writes, schemaChanges), wait(length), act("restore", func(s *site) {
		s.brokerLink.Restore(s.t)
		s.oracle.noteCrash()
	}))
}

func (d *drawer) absence() event {
	renameTo := func(name string) event {
		from := d.present.name
		d.present = d.present.named(name)
		return d.write(fmt.Sprintf("ALTER TABLE %s RENAME TO %s", from, name))
	}
	return d.episode(renameTo("elsewhere"), func() event { return renameTo(tableName) }, writes)
}

// enablePolicy hides the rows with odd ids from the connector.
func enablePolicy() []string {
	return []string{
		"CREATE POLICY half ON " + tableName + " USING (n % 2 = 0)",
		"ALTER TABLE " + tableName + " ENABLE ROW LEVEL SECURITY",
	}
}

func (d *drawer) setPolicy(to policy, statements ...string) event {
	return sequence(act("", func(s *site) { s.policy = to }), d.write(statements...))
}

func (d *drawer) beginPolicy() event { return d.setPolicy(newPolicy, enablePolicy()...) }

func (d *drawer) endPolicy() event {
	return d.setPolicy(noPolicy, "ALTER TABLE "+tableName+" DISABLE ROW LEVEL SECURITY", "DROP POLICY half ON "+tableName)
}

func (d *drawer) hideRows() event {
	begin := d.beginPolicy()
	end := d.endPolicy()
	if d.IntN(3) == 0 {
		return sequence(begin, d.some(writes), d.moment(), end)
	}
	return standing(begin, sequence(d.insert(), d.some(writes)), fault{end: end, byRemedy: d.IntN(2) == 0})
}

// badRow inserts a row with a value that stops it, and returns also the event that corrects the value.
func (d *drawer) badRow(name, value string) (insert, correct event) {
	if d.standingPolicy && d.nextID%2 == 1 {
		d.nextID++
	}
	row := d.newRow()
	insert = d.write(d.insertion(d.valuesWith(row, map[string]string{stampColumn: now, name: value})))
	return insert, d.write(fmt.Sprintf("UPDATE %s SET %s = NULL WHERE n = %d", d.present.name, name, row.id))
}

func (d *drawer) unreadableRow() event {
	insert, correct := d.badRow("wide", tooWide(d.engine))
	return standing(insert, d.insert(), fault{end: correct, needsRestart: true})
}

func (d *drawer) oversizedRow() event {
	insert, correct := d.badRow("note", spelling{"REPEAT('x', 1100000)", "repeat('x', 1100000)", "hex(zeroblob(550000))"}.on(d.engine))
	return standing(insert, d.insert(), fault{end: correct, needsRestart: true, byRemedy: d.IntN(2) == 0})
}

func (d *drawer) nullStamps() event {
	insert := d.insertAt("NULL")
	stamp := d.write(fmt.Sprintf("UPDATE %s SET at = %s WHERE at IS NULL", d.present.name, now))
	return standing(insert, sequence(), fault{end: stamp, byRemedy: d.IntN(2) == 0})
}

// futureStamps also adds rows that are on time, which must not be held up.
func (d *drawer) futureStamps() event {
	const future = "'2099-01-01 00:00:00.000000'"
	insert := d.insertAt(future)
	stamp := d.write(fmt.Sprintf("UPDATE %s SET %s WHERE at = %s", d.present.name, d.stamping(), future))
	return standing(insert, d.insert(), fault{end: stamp})
}
