package follow

import "time"

// owe adds a debt for changes that a SELECT can already see.
func (m *Member) owe(cause string, thorough bool) {
	before := m.account
	m.account.owe(Debt{Causes: []string{cause}, Since: m.hub.now().UTC(), Thorough: thorough}, m.isFollowing())
	owed := m.account.Owed
	if len(owed.Causes) != len(before.Owed.Causes) || owed.Thorough != before.Owed.Thorough || m.account.Adoption != before.Adoption {
		m.notify()
	}
}

// oweGap adds one for changes that were never read. Some may belong to transactions that are still open.
func (m *Member) oweGap(cause string) {
	m.owe(cause, true)
	m.awaited = m.hub.now()
	m.notify()
}

// Owe adds a debt for keys that could not be fetched.
func (m *Member) Owe(cause string) {
	defer m.lock()()
	m.owe(cause, true)
}

// Adopt begins an adoption, before the table has followed the log.
func (m *Member) Adopt(bound int64) {
	defer m.lock()()
	m.account.Adoption = Adoption{Stage: Adopting, Bound: bound}
}

// Clear takes a time before which no transaction that is still open began.
func (m *Member) Clear(before time.Time) {
	defer m.lock()()
	if before.After(m.awaited) {
		m.awaited = time.Time{}
	}
}

// BeginSweep comes before a sweep reads its first row, and returns the debt that it will pay.
func (m *Member) BeginSweep() Debt {
	defer m.lock()()
	if a := &m.account; m.awaited.IsZero() {
		a.Paying, a.Owed = a.Paying.plus(a.Owed), Debt{}
	}
	return m.account.Paying
}

// EndSweep follows the delivery of all that it has found.
func (m *Member) EndSweep() {
	defer m.lock()()
	m.account.endSweep(m.hub.now().UTC())
}

// DoubtSweep says that the sweep which ends next may not be the one that last began.
func (m *Member) DoubtSweep() {
	defer m.lock()()
	a := &m.account
	a.Paying, a.Owed = Debt{}, a.Paying.plus(a.Owed)
}
