// Package record turns rows into Kafka records, by a connector's transforms and converters.
//
// A task, an audit and a check all use a [Pipeline], so they agree on what a row becomes:
//
//   - [Pipeline.Transform] splits a batch into runs of rows that are treated alike. It keeps their order,
//     and a row that fails takes no other with it.
//   - [Pipeline.Plan] returns the [Encoder] of a run. Converters are asked once per topic and schema, and
//     again only if their plan has expired or left the bounded cache.
//   - [Encoder.Append] adds one whole record to a reused buffer, or nothing.
//
// A pipeline from [NewRehearsal] changes nothing in a registry. [Placeholder] makes up a row, to try a
// pipeline on a table that has none.
//
// The packages below go the other way: digest reduces a record to its row's identity and a fingerprint,
// and decode renders one for people to read.
package record
