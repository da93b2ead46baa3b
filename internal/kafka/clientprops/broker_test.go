package clientprops_test

import (
	"context"
	"errors"
	"maps"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark/tidemark/internal/kafka/clientprops"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

const patience = 90 * time.Second

type properties = map[string]string

func with(base properties, pairs ...string) properties {
	p := properties{}
	maps.Copy(p, base)
	for i := 0; i < len(pairs); i += 2 {
		p[pairs[i]] = pairs[i+1]
	}
	return p
}

func configMap(native properties) *kafka.ConfigMap {
	conf := kafka.ConfigMap{"log_level": 0}
	for key, value := range native {
		conf[key] = value
	}
	return &conf
}

func translate(t *testing.T, java properties, client clientprops.Client) properties {
	t.Helper()
	native, problems := clientprops.Translate(java, client)
	if err := problems.Err(); err != nil {
		t.Fatal(err)
	}
	return native
}

func newProducer(t *testing.T, java properties) *kafka.Producer {
	t.Helper()
	producer, err := kafka.NewProducer(configMap(translate(t, java, clientprops.Producer)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(producer.Close)
	return producer
}

// send returns the acknowledged record, or the first error that the client reports.
func send(t *testing.T, producer *kafka.Producer, topic string, key []byte) (*kafka.Message, error) {
	t.Helper()
	record := &kafka.Message{TopicPartition: kafka.TopicPartition{Topic: &topic, Partition: kafka.PartitionAny}, Key: key}
	if err := producer.Produce(record, nil); err != nil {
		return nil, err
	}
	for timeout := time.After(patience); ; {
		select {
		case <-timeout:
			t.Fatal("the record was neither acknowledged nor refused")
		case event := <-producer.Events():
			switch event := event.(type) {
			case *kafka.Message:
				return event, event.TopicPartition.Error
			case kafka.Error:
				if event.Code() != kafka.ErrAllBrokersDown {
					return nil, event
				}
			}
		}
	}
}

func roundTrip(t *testing.T, java properties, topic string) {
	t.Helper()
	sent, err := send(t, newProducer(t, java), topic, []byte(t.Name()))
	if err != nil {
		t.Fatal(err)
	}
	consumer, err := kafka.NewConsumer(configMap(translate(t, with(java, "group.id", topic, "enable.auto.commit", "false"), clientprops.Consumer)))
	if err != nil {
		t.Fatal(err)
	}
	defer consumer.Close()
	if err := consumer.Assign([]kafka.TopicPartition{sent.TopicPartition}); err != nil {
		t.Fatal(err)
	}
	if got, err := consumer.ReadMessage(patience); err != nil || string(got.Key) != t.Name() {
		t.Fatalf("read %v, %v", got, err)
	}
}

func TestSecuredBroker(t *testing.T) {
	broker := testrig.StartSecureKafka(t, testrig.ACLs())
	broker.Allow(t, "allowed")
	const password, hostCheck = testrig.KafkaPassword, "ssl.endpoint.identification.algorithm"
	anyHost := with(broker.Misnamed(), hostCheck, "")
	otherCA, err := os.ReadFile(broker.Certificates.OtherCA)
	if err != nil {
		t.Fatal(err)
	}

	for name, java := range map[string]properties{
		"PLAIN":                    broker.SASL("PLAIN", password),
		"SCRAM-SHA-256":            broker.SASL("SCRAM-SHA-256", password),
		"SCRAM-SHA-512":            broker.SASL("SCRAM-SHA-512", password),
		"OAUTHBEARER":              broker.SASL("OAUTHBEARER", password),
		"a JKS key":                broker.MutualTLS("JKS"),
		"a PKCS12 key":             broker.MutualTLS("PKCS12"),
		"a PEM key":                broker.MutualTLS("PEM"),
		"only TLS 1.3":             with(broker.MutualTLS("PEM"), "ssl.enabled.protocols", "TLSv1.3"),
		"any host, if asked":       anyHost,
		"a suite the broker takes": with(anyHost, "ssl.cipher.suites", "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256"),
	} {
		t.Run("accepts "+name, func(t *testing.T) {
			t.Parallel()
			roundTrip(t, java, "allowed")
		})
	}

	oauth := broker.SASL("OAUTHBEARER", password)
	untrustedEndpoint, _, _ := strings.Cut(oauth["sasl.jaas.config"], " ssl.truststore")
	for name, c := range map[string]struct {
		java properties
		want string
	}{
		"a wrong PLAIN password":      {broker.SASL("PLAIN", "wrong"), "Authentication failed"},
		"a wrong SCRAM password":      {broker.SASL("SCRAM-SHA-512", "wrong"), "invalid credentials"},
		"a wrong OAuth secret":        {broker.SASL("OAUTHBEARER", "wrong"), "invalid_client"},
		"an untrusted token endpoint": {with(oauth, "sasl.jaas.config", untrustedEndpoint+";"), "certificate"},
		"an untrusted broker": {with(broker.SASL("PLAIN", password), "ssl.truststore.location", broker.Certificates.OtherTrustStore(t, "JKS")),
			"certificate verify failed"},
		"a broker named for another host":      {broker.Misnamed(), "certificate verify failed"},
		"an untrusted broker, whatever host":   {with(anyHost, "ssl.truststore.certificates", string(otherCA)), "certificate verify failed"},
		"TLS 1.2 when only 1.3 is enabled":     {with(anyHost, "ssl.enabled.protocols", "TLSv1.3"), "handshake failure"},
		"a broker without any suite asked for": {with(anyHost, "ssl.cipher.suites", "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"), "handshake failure"},
		"a client without a certificate":       {with(broker.MutualTLS("PEM"), "ssl.keystore.key", "", "ssl.keystore.certificate.chain", ""), ""},
	} {
		t.Run("refuses "+name, func(t *testing.T) {
			t.Parallel()
			if _, err := send(t, newProducer(t, c.java), "allowed", nil); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want an error with %q", err, c.want)
			}
		})
	}

	t.Run("logs in as a principal that ACLs restrict", func(t *testing.T) {
		t.Parallel()
		_, err := send(t, newProducer(t, broker.MutualTLS("PEM")), "forbidden", nil)
		if e, ok := errors.AsType[kafka.Error](err); !ok || e.Code() != kafka.ErrTopicAuthorizationFailed {
			t.Errorf("got %v", err)
		}
	})
}

func TestKeysGoToJavasPartitions(t *testing.T) {
	const partitions = 7
	producer := newProducer(t, properties{"bootstrap.servers": testrig.Kafka(t), "linger.ms": "0"})
	admin, err := kafka.NewAdminClientFromProducer(producer)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	topic := "partitioner-" + strconv.FormatInt(time.Now().UnixNano(), 36)
	if _, err := admin.CreateTopics(ctx, []kafka.TopicSpecification{{Topic: topic, NumPartitions: partitions}}); err != nil {
		t.Fatal(err)
	}
	// Another client's implementation of Java's partitioner.
	java := kgo.StickyKeyPartitioner(nil).ForTopic(topic)
	for size := range 20 {
		key := []byte("keys of every length")[:size]
		sent, err := send(t, producer, topic, key)
		if err != nil {
			t.Fatal(err)
		}
		if want := java.Partition(&kgo.Record{Key: key}, partitions); int(sent.TopicPartition.Partition) != want {
			t.Errorf("key %q went to partition %d, want %d", key, sent.TopicPartition.Partition, want)
		}
	}
}

func TestRecordOverLibrdkafkasDefaultLimitIsSent(t *testing.T) {
	producer := newProducer(t, properties{"bootstrap.servers": testrig.Kafka(t)})
	if _, err := send(t, producer, "large-record", make([]byte, 1_040_000)); err != nil {
		t.Error(err)
	}
}
