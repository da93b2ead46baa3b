// Package connector is the API between a source connector and the worker that runs it. It knows
// neither Kafka nor SQL.
//
// A [Plugin] names a class, defines its keys and holds its [Source], which splits a connector's work
// into tasks. A running [Task] opens a [Stream] for each thing that it reads, such as a table, and sends
// batches with checkpoints. The worker stores a [Checkpoint] only after Kafka has acknowledged every
// record sent up to it, and hands it back at the next start.
//
// A [Batch] holds its records by column: each [Vector] has one value per row, all of one [Schema]. Reuse
// both. Vectors keep their storage, and transforms and converters plan once per *Schema.
//
// An error is permanent unless [Retriable] marks it. [Stream.Fail] stops one stream and leaves the
// others running, and [Stream.Report] tells users what a stream is doing or waiting for.
//
// A source may also be an [Inspector] or an [OffsetChecker]. examples/custom-source is a whole worker
// with a source of its own.
package connector
