// Package emit is the one way out of the source for a table's rows.
//
// A job has a query.Conn read rows into the Emitter, which turns their cells into a batch. It applies the late
// policy, counts the rows into their windows, keeps account of those that are left out, and delivers them to
// the outlet.Stream together with the offset and the State that they make true.
//
// Before any row is read under new columns, the Emitter makes sure that the user has let those through.
// An error after which nothing more may be sent is Fatal.
package emit
