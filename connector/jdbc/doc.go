// Package jdbc is a source connector that polls MySQL, MariaDB, PostgreSQL and SQLite. It takes the
// configurations of Confluent's and Aiven's JDBC source connectors, and gives their records and
// offsets, together with the rows that they lose by committing late.
//
// Hand what Plugins returns to runtime.Run. The source runs only in that runtime, whose ledger it needs.
//
// This package finds a connector's tables, splits them among tasks, and wires each table's parts together.
// Those are beneath it: settings parses the keys, table describes a table, feed runs its loop, a job decides
// what to read, query reads it through a dialect, and emit sends it.
package jdbc
