// Package dialect is what the JDBC source asks of a database. Everything that differs between
// databases lies behind these types, in one package each.
//
// A [Driver] checks [Settings] and gives a [Database], which writes SQL and makes connections. A [Conn]
// reads the catalog and runs queries, whose [Rows] come as one [Cell] for each [Column]. It also tells
// what a poll needs to lose no row: the server's [Clock], its open transactions ([Activity]), how a
// timestamp is compared ([Axis]) and how ids are given out ([Numbering]). [Remote], [Routed]
// and [Cautious] are optional.
//
// To add a database, implement these in a package beneath db, add its Driver to db.Drivers, and run the
// tests of package conformance on it. Pass each query through sqltext.Guard before the server sees it.
//
// Errors from a Database, Conn or Rows are fit to show to a user, hold no secret, and are marked
// with connector.Retriable if waiting may cure them: a lost connection, a restart, a deadlock, a
// time-out, a server that is full. A missing table ([ErrNoTable]), right ([ErrDenied]) or column, or
// bad SQL, is not marked so.
package dialect
