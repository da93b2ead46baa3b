package testrig_test

import (
	"context"
	"os/exec"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestPrivateBrokerKeepsItsRecordsThroughACrash(t *testing.T) {
	t.Parallel()
	broker := testrig.StartKafka(t)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	produce := func() int64 {
		client, err := kgo.NewClient(kgo.SeedBrokers(broker.Address()), kgo.AllowAutoTopicCreation(), kgo.MetadataMinAge(100*time.Millisecond), kgo.UnknownTopicRetries(-1))
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		record, err := client.ProduceSync(ctx, &kgo.Record{Topic: "kept"}).First()
		if err != nil {
			t.Fatal(err)
		}
		return record.Offset
	}
	produce()
	broker.Kill(t)
	broker.Start(t)
	if offset := produce(); offset != 1 {
		t.Errorf("the second record has offset %d", offset)
	}
	broker.Stop(t)
}

func TestPythonReachesTheSharedBrokerAndRegistry(t *testing.T) {
	const script = `
import sys, fastavro
from confluent_kafka.admin import AdminClient
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
assert AdminClient({"bootstrap.servers": sys.argv[1]}).list_topics(timeout=60).brokers
id = SchemaRegistryClient({"url": sys.argv[2]}).register_schema("rig-value", Schema('"long"', "AVRO"))
assert SchemaRegistryClient({"url": sys.argv[2]}).get_schema(id).schema_str == '"long"'
`
	out, err := exec.Command(testrig.Python(t), "-c", script, testrig.Kafka(t), testrig.Apicurio(t)).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
