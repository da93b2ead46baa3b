// Package runtime is a Kafka Connect worker for source connectors. It knows no SQL: the connector,
// converter and transform classes are handed to it as [Plugins].
//
// [Run] is the whole worker. Its settings are a Java worker's properties, which [WorkerKeys] lists. With
// group.id it joins a cluster, and keeps all that it knows in Kafka. With offset.storage.file.filename
// it stands alone. Connectors come from [Options], or through Connect's REST API.
//
// A task's rows pass through the transforms and converters to the producer. An offset is stored only
// once Kafka has acknowledged every record before it, so a crash may repeat records but loses none. With
// exactly.once.source.support=enabled, records and offsets are committed in one transaction.
package runtime
