package dialect

// IDColumn is an incrementing column.
type IDColumn struct {
	// From is what follows FROM. Table is zero for a query.
	From  string
	Table Table
	Name  string
	// Automatic is set if the column is its table's Shape.AutoIncrement.
	Automatic bool
}

// Numbering is what the database shows of how an incrementing column gets its values.
type Numbering struct {
	// Rising is set if the counter moves past any id that a writer supplies.
	Rising bool
	// Blocks is set if writers may take ids in blocks, and use them at leisure. It says why, as a
	// clause: "sequence orders_id_seq has CACHE 100".
	Blocks string
	// Counter names the counter, if it can be read. Last is then the highest id that it has given.
	Counter string
	Last    int64
	// Generation, unless it is empty, changes when the table is truncated, replaced or rewritten.
	Generation string
	// Advice names the grant that would show the counter, as a sentence for the user. Grant is nil without it.
	Advice string
	Grant  *Grant
}
