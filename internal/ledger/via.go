package ledger

// Via has the book send through out, which must lead to the outlet that it was opened with.
func (b *Book) Via(out Outlet) { b.out = out }
