package clientprops

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

func checkAcks(acks string) error {
	switch strings.ToLower(acks) {
	case "all", "-1", "1":
		return nil
	case "0":
		return errors.New("is refused: offsets follow acknowledgements, so without them rows could be lost; use all")
	}
	return errors.New("must be all, -1 or 1")
}

func (t *translation) producer() {
	t.native["acks"] = strings.ToLower(t.String("acks"))
	t.copy("compression.type", "transactional.id")
	t.clamp("retries", "retries", 0, math.MaxInt32)
	t.clamp("max.in.flight.requests.per.connection", "max.in.flight.requests.per.connection", 1, 1_000_000)
	t.clamp("linger.ms", "linger.ms", 0, 900_000)
	t.clamp("batch.size", "batch.size", 1, math.MaxInt32)
	t.clamp("request.timeout.ms", "request.timeout.ms", 1, 900_000)
	t.clamp("transaction.timeout.ms", "transaction.timeout.ms", 1000, math.MaxInt32)

	// A record larger than the whole buffer must fail, as in Java, and not wait for room for ever.
	buffer := min(max(t.Int64("buffer.memory"), 1024), math.MaxInt32*1024)
	t.set("queue.buffering.max.kbytes", (buffer+1023)/1024)
	t.clamp("max.request.size", "message.max.bytes", 1000, min(buffer, 1_000_000_000))

	switch codec := t.String("compression.type"); codec {
	case "gzip":
		t.clamp("compression.gzip.level", "compression.level", -1, 9)
	case "lz4", "zstd":
		t.clamp("compression."+codec+".level", "compression.level", 1, 12)
	}
	t.deliveryTimeout()
	t.idempotence()
	t.partitioner()
}

func (t *translation) deliveryTimeout() {
	timeout, linger := t.Int64("delivery.timeout.ms"), min(t.Int64("linger.ms"), 900_000)
	switch {
	case t.Has("transactional.id"):
		// librdkafka derives both time-outs from the transaction's, and refuses longer ones.
		delete(t.native, "socket.timeout.ms")
		transaction := int64(60_000)
		if t.Has("transaction.timeout.ms") {
			transaction = max(t.Int64("transaction.timeout.ms"), 1000)
		}
		if linger >= transaction {
			t.problems.Errorf("linger.ms", "must be below transaction.timeout.ms (%d)", transaction)
		}
	case timeout >= math.MaxInt32:
		t.set("message.timeout.ms", 0)
	case timeout > linger:
		t.set("message.timeout.ms", timeout)
	case t.Has("delivery.timeout.ms"):
		t.problems.Errorf("delivery.timeout.ms", "must be above linger.ms (%d)", linger)
	default:
		t.set("message.timeout.ms", linger+timeout)
	}
}

// idempotence is on unless it is turned off, or not asked for and ruled out by another property.
func (t *translation) idempotence() {
	var key, need string
	switch {
	case t.String("acks") == "1":
		key, need = "acks", "all"
	case t.Int64("retries") == 0:
		key, need = "retries", "at least 1"
	case t.Int64("max.in.flight.requests.per.connection") > 5:
		key, need = "max.in.flight.requests.per.connection", "at most 5"
	}
	refused := t.String("enable.idempotence") == "false"
	switch {
	case refused && t.Has("transactional.id"):
		t.problems.Errorf("enable.idempotence", "must be true with transactional.id")
	case key != "" && (t.Bool("enable.idempotence") || t.Has("transactional.id")):
		t.problems.Errorf(key, "must be %s for an idempotent or transactional producer", need)
	}
	t.native["enable.idempotence"] = strconv.FormatBool(!refused && key == "")
}

func (t *translation) partitioner() {
	// librdkafka's default hash is not Java's, and would send a key to another partition.
	t.native["partitioner"] = "murmur2_random"
	switch class := t.String("partitioner.class"); strings.TrimPrefix(class, "org.apache.kafka.clients.producer.") {
	case "":
		if t.Bool("partitioner.ignore.keys") {
			t.native["partitioner"] = "random"
		}
	case "internals.DefaultPartitioner":
	case "RoundRobinPartitioner", "UniformStickyPartitioner":
		t.native["partitioner"] = "random"
		t.problems.Warnf("partitioner.class", "is approximated: partitions are picked at random")
	default:
		t.problems.Errorf("partitioner.class", "%s is Java code, which cannot be loaded; remove it to partition by the key's hash", class)
	}
}
