// Package offsets keeps source offsets, in the form that a Java worker reads, and the task state
// that belongs to them.
//
// A [Store] is a durable map: a read sees every write that has returned. [File] is the store of a
// standalone worker, and [Topic] that of a cluster. Both use Java's formats, so that either kind of
// worker can resume from the other's offsets.
//
// [Key] spells the key of a partition's offset byte for byte as Java does, and [PartitionOf] reads it
// back. [Prefix] selects all the keys of one connector.
package offsets
