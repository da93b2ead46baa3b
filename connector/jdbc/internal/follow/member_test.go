package follow

import (
	"testing"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

func TestPositionStoredBeforeARestoreSaysNothingOfTheNewLog(t *testing.T) {
	table, hub := dialect.Table{Name: "t"}, NewHub(DefaultLimits(), time.Now)
	at := func(epoch int64, offset uint64) dialect.LogPosition {
		return dialect.LogPosition{Source: "server", Epoch: epoch, Offset: offset}
	}
	hub.Admit(table, Account{Position: at(1, 100)})
	m := hub.Member(table)
	old := m.Snapshot().Position

	// The server is restored while that checkpoint is being sent.
	hub.begin("server", map[dialect.Table]string{table: "the server has been restored"})
	hub.release(&batch{position: at(2, 10), tables: map[dialect.Table]*news{table: {}}}, time.Time{})
	m.Storing(old, func() bool { return true })

	if got, want := hub.confirmable(at(2, 50)), at(2, 10); got != want {
		t.Errorf("%+v may be confirmed, want %+v", got, want)
	}
}

func TestATableThatIsAdmittedLateOwesASweep(t *testing.T) {
	early, late, hub := dialect.Table{Name: "early"}, dialect.Table{Name: "late"}, NewHub(DefaultLimits(), time.Now)
	stored := Account{Position: dialect.LogPosition{Source: "server", Offset: 100}}
	hub.Admit(early, stored)
	hub.enrolled(-1)
	hub.Admit(late, stored)
	hub.release(&batch{position: dialect.LogPosition{Source: "server", Offset: 200}, tables: map[dialect.Table]*news{early: {}, late: {}}}, time.Now())

	for table, want := range map[dialect.Table]bool{early: false, late: true} {
		if owed := hub.Member(table).Status().Owed; owed.IsZero() == want {
			t.Errorf("%s owes %v", table, owed.Causes)
		}
	}
}

func TestOnlyATableThatSendsNothingLosesItsKeys(t *testing.T) {
	for _, busy := range []bool{true, false} {
		now, limits := time.Now(), DefaultLimits()
		limits.Pending = 1
		table, hub := dialect.Table{Name: "t"}, NewHub(limits, func() time.Time { return now })
		at := dialect.LogPosition{Source: "server", Offset: 100}
		hub.Admit(table, Account{Position: at})
		m := hub.Member(table)
		hub.release(&batch{position: at, tables: map[dialect.Table]*news{table: {keys: []Key{{Text: "k"}}}}}, now)

		now = now.Add(limits.Stall + time.Second)
		if busy {
			m.Busy()
		}
		hasRoom := hub.hasRoom()
		if s := m.Status(); hasRoom == busy || s.Owed.IsZero() != busy || (s.Pending == 1) != busy {
			t.Errorf("busy: %t; room: %t; owed: %v; pending: %d", busy, hasRoom, s.Owed.Causes, s.Pending)
		}
		now = now.Add(limits.Lapse)
		m.Busy()
		if !hub.hasRoom() {
			t.Error("a busy table holds up the others for ever")
		}
	}
}
