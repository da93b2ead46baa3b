// Package query runs a table's statements on a connection.
//
// A Conn lasts as long as its table is read, while the connections beneath it come and go. Describe gives it
// a table.Table. Read then runs a dialect.Select under a watchdog, so that no statement can stay silent for
// ever, and ReadPage goes through the table by its key. Source offers the same to a poller.
//
// The Conn also keeps what is learned of the server and the table between statements: its Clock, the Drift
// of the table from its description, the Visibility of its rows, and how it gets its IDs.
package query
