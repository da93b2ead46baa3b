package kafka_test

import (
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/kafka"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func TestTheObserverLogsInEveryWayAndTellsOurRights(t *testing.T) {
	broker := testrig.StartSecureKafka(t, testrig.ACLs())
	broker.Allow(t, "allowed")
	look := func(t *testing.T, java kafka.Properties, group string, wait bool) (kafka.GroupFacts, error) {
		observer, err := kafka.NewObserver(java)
		if err != nil {
			t.Fatal(err)
		}
		defer observer.Close()
		if wait {
			return observer.AwaitGroup(t.Context(), group)
		}
		return observer.Group(t.Context(), group)
	}
	ways := map[string]kafka.Properties{"mutual TLS": broker.MutualTLS("JKS")}
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"} {
		ways[mechanism] = broker.SASL(mechanism, testrig.KafkaPassword)
	}
	for name, java := range ways {
		for group, forbidden := range map[string]bool{"allowed": false, "other": true} {
			if facts, err := look(t, java, group, true); err != nil || facts.Forbidden != forbidden || len(facts.Members) > 0 {
				t.Errorf("%s, group %s: %+v, %v", name, group, facts, err)
			}
		}
	}
	for want, java := range map[string]kafka.Properties{"SASL_AUTHENTICATION_FAILED": broker.SASL("PLAIN", "wrong"), "failed to verify certificate": broker.Misnamed()} {
		if _, err := look(t, java, "allowed", false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
