// Package ledger remembers what was last sent for each key of a table, so that only differences are
// sent again. It is a stage of a task, between the converters and the producer.
//
// The ledger is a compacted topic, whose records are written once the records that they describe have
// been acknowledged. A task works on a copy of it on disk, which runs ahead of the topic, and so is
// trusted at the next start only if everything reached the topic before it was closed.
package ledger
