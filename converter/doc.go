// Package converter turns the values of a batch into the bytes of Kafka records.
//
// The work has three stages, so that little of it is done per row:
//
//   - A [Plugin] makes a [Converter] for one [Part] of a connector's records. It asks no server.
//   - [Converter.Plan] makes an [Encoder] for one topic and schema, and may register the schema.
//   - [Encoder.Append] adds one row to the caller's buffer. Its error concerns that row alone.
//
// An encoder whose plan can go stale is [Expiring]. A converter that needs a server is a [Describer], so
// that a configuration can be checked without changing anything there.
//
// The packages avro, json and primitive hold the built-in classes.
package converter
