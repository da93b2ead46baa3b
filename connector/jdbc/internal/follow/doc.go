// Package follow decides what a database's log means for its tables. It knows no SQL and no Kafka.
//
// One [Reader] gathers what the log says, waits until a SELECT can see it, and hands it to the [Hub]. There each
// table has a [Member], from which its own goroutine takes the keys to fetch. What the log cannot name becomes a
// [Debt], which a sweep pays. A member's [Account] is all that has to be stored:
//
//   - Its position moves only over changes that have been fetched, or that one of its debts covers.
//   - A debt is made only once the log is being read, so whatever its sweep passes too early is named later.
//
// Nothing here is needed for a row to be right, since every row comes from a SELECT. It is needed for no row to be missed.
package follow
