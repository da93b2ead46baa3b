// Package kafka is the worker's only way to Kafka. It takes Java's client properties, and marks an
// error as connector.Retriable unless waiting cannot cure it.
//
// A [Producer] sends runs of [Records], and reports once for each run. Transactions, and questions
// about topics, go over its connections.
//
// [Ranges] fetches committed records from chosen offsets, and knows how far it has come past aborted
// and compacted ones. [Replay] reads between two positions with it, and a [Reader] follows a whole topic.
//
// A [Log] joins a producer and a reader into a compacted topic that can be trusted as a store: it
// outlives added partitions, and the deletion of the topic.
//
// A [Group] is membership of the workers' consumer group, and reads nothing. An [Observer] tells who else is in it.
//
// Producer and Group use librdkafka, and the rest franz-go.
package kafka
