package dialect

// Visibility says how far a table, a view or a query shows the reader all that there is.
type Visibility struct {
	// Tables names those whose rows are filtered. It is empty if there are none, and so is Rules.
	Tables string
	// Rules changes whenever the filters may let other rows through.
	Rules string
	// Version changes whenever one of the tables is rewritten, replaced or altered, even if that is undone.
	Version string
}
