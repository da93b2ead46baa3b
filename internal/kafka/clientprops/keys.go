package clientprops

import (
	"errors"
	"slices"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/internal/java/keystore"
)

// Keys defines the properties of every kind of client.
func Keys() config.Keys {
	return slices.Concat(ConnectionKeys(), identityKeys(), producerKeys(), consumerKeys())
}

// ConnectionKeys defines the properties that concern reaching a cluster and logging in to it.
func ConnectionKeys() config.Keys {
	return slices.Concat(networkKeys(), saslKeys(), keystore.Keys())
}

func (c Client) keys() config.Keys {
	keys := slices.Concat(ConnectionKeys(), identityKeys())
	switch c {
	case Producer:
		return append(keys, producerKeys()...)
	case Consumer:
		return append(keys, consumerKeys()...)
	}
	return keys
}

func count(name, fallback string, least int64, doc string) config.Key {
	return config.Key{Name: name, Type: config.Long, Default: fallback, Check: config.AtLeast(least), Doc: doc}
}

func choice(name, fallback, doc string, choices ...string) config.Key {
	return config.Key{Name: name, Type: config.String, Default: fallback, Choices: choices, Doc: doc}
}

func networkKeys() config.Keys {
	return config.Keys{
		{Name: "bootstrap.servers", Type: config.List, Doc: "Brokers to start from, as `host:port`."},
		choice("security.protocol", "PLAINTEXT", "How to talk to the brokers.", "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"),
		{Name: "security.providers", Type: config.String, Doc: "Refused: Java code cannot be loaded.",
			Check: func(string) error { return errors.New("Java security providers cannot be loaded; remove the setting") }},
		choice("client.dns.lookup", "", "How the bootstrap names are resolved.", "use_all_dns_ips", "resolve_canonical_bootstrap_servers_only"),
		count("request.timeout.ms", "", 0, "How long to wait for a broker's answer."),
		count("socket.connection.setup.timeout.ms", "", 0, "How long a connection may take to set up, login included."),
		count("connections.max.idle.ms", "540000", -1, "How long an idle connection stays open; -1 for ever."),
		count("reconnect.backoff.ms", "50", 0, "The first pause before connecting again."),
		count("reconnect.backoff.max.ms", "1000", 0, "The longest pause before connecting again."),
		count("retry.backoff.ms", "100", 0, "The first pause before a request is tried again."),
		count("retry.backoff.max.ms", "1000", 0, "The longest pause before a request is tried again."),
		count("send.buffer.bytes", "", -1, "The size of a socket's send buffer; by default the system's."),
		count("receive.buffer.bytes", "", -1, "The size of a socket's receive buffer; by default the system's."),
		count("metadata.max.age.ms", "", 0, "How often the cluster's metadata is read again."),
		choice("metadata.recovery.strategy", "", "Whether to go back to the bootstrap servers when no known broker answers.", "rebootstrap", "none"),
	}
}

func identityKeys() config.Keys {
	return config.Keys{
		{Name: "client.id", Type: config.String, Doc: "The client's name in the brokers' logs and quotas."},
		{Name: "client.rack", Type: config.String, Doc: "The client's rack."},
		{Name: "enable.metrics.push", Type: config.Boolean, Doc: "Whether to send client metrics to a broker that asks for them."},
	}
}

func producerKeys() config.Keys {
	return config.Keys{
		{Name: "acks", Type: config.String, Default: "all", Check: checkAcks, Doc: "Producer: `all`, `-1` or `1`. `0` is refused, because an offset is stored only after its records are acknowledged."},
		{Name: "enable.idempotence", Type: config.Boolean, Doc: "Producer: whether the broker drops the repeats that retries cause."},
		count("max.in.flight.requests.per.connection", "5", 1, "Producer: requests awaiting an answer. Above 1, retries can reorder records unless idempotence is on."),
		count("retries", "2147483647", 0, "Producer: how often a record is tried again."),
		count("delivery.timeout.ms", "120000", 0, "Producer: how long a record may wait for its acknowledgement; 2147483647 for ever."),
		count("linger.ms", "5", 0, "Producer: how long to wait for a batch to fill."),
		count("batch.size", "", 0, "Producer: the most bytes in a batch; by default 1000000."),
		count("max.request.size", "1048576", 0, "Producer: the largest record, in bytes."),
		count("buffer.memory", "33554432", 0, "Producer: the most bytes of records awaiting acknowledgement."),
		choice("compression.type", "", "Producer: how batches are compressed.", "none", "gzip", "snappy", "lz4", "zstd"),
		{Name: "compression.gzip.level", Type: config.Int, Doc: "Producer: the level for gzip, up to 9."},
		{Name: "compression.lz4.level", Type: config.Int, Doc: "Producer: the level for lz4, up to 12."},
		{Name: "compression.zstd.level", Type: config.Int, Doc: "Producer: the level for zstd, from 1 to 12."},
		{Name: "partitioner.class", Type: config.Class, Doc: "Producer: Kafka's round-robin and uniform partitioners become a random choice; other classes are refused."},
		{Name: "partitioner.ignore.keys", Type: config.Boolean, Doc: "Producer: whether to pick partitions at random even for records with keys."},
		{Name: "transactional.id", Type: config.String, Doc: "Producer: the identity under which transactions are fenced."},
		count("transaction.timeout.ms", "", 1, "Producer: how long a transaction may stay open."),
	}
}

func consumerKeys() config.Keys {
	return config.Keys{
		choice("isolation.level", "read_uncommitted", "Consumer: whether records of open and aborted transactions are hidden.", "read_uncommitted", "read_committed"),
		count("fetch.min.bytes", "", 0, "Consumer: the least data that a fetch waits for."),
		count("fetch.max.bytes", "", 0, "Consumer: the most data in a fetch."),
		count("fetch.max.wait.ms", "", 0, "Consumer: how long a fetch waits for data."),
		count("max.partition.fetch.bytes", "", 0, "Consumer: the most data of one partition in a fetch."),
		{Name: "check.crcs", Type: config.Boolean, Default: "true", Doc: "Consumer: whether to verify checksums."},
		{Name: "group.id", Type: config.String, Doc: "Consumer: the group to join."},
		{Name: "group.instance.id", Type: config.String, Doc: "Consumer: a fixed identity within the group."},
		count("session.timeout.ms", "", 1, "Consumer: how long the group waits for a silent member."),
		count("heartbeat.interval.ms", "", 1, "Consumer: how often the group hears from this member."),
		count("max.poll.interval.ms", "", 1, "Consumer: how long a member may go without reading."),
		choice("auto.offset.reset", "", "Consumer: where to start without a valid position.", "earliest", "latest", "none"),
		{Name: "enable.auto.commit", Type: config.Boolean, Doc: "Consumer: whether positions are committed in the background."},
		{Name: "allow.auto.create.topics", Type: config.Boolean, Doc: "Consumer: whether reading a missing topic creates it."},
	}
}

// javaOnlyKeys lists Java's properties that have no counterpart, and bear on neither data nor security.
func javaOnlyKeys() config.Keys {
	var keys config.Keys
	for _, name := range []string{
		"key.serializer", "value.serializer", "key.deserializer", "value.deserializer", "interceptor.classes",
		"metric.reporters", "metrics.*", "auto.include.jmx.reporter", "metadata.max.idle.ms",
		"metadata.recovery.rebootstrap.trigger.ms", "partitioner.adaptive.*", "partitioner.availability.timeout.ms",
		"max.block.ms", "max.poll.records", "default.api.timeout.ms", "socket.connection.setup.timeout.max.ms",
		"auto.commit.interval.ms", "partition.assignment.strategy", "exclude.internal.topics", "group.protocol", "retries",
	} {
		keys = append(keys, config.Key{Name: name})
	}
	return keys
}
