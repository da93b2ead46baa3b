package lifecycle

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// record is a committed record of the data topic.
type record struct {
	*kgo.Record
	key, value harness.Fields
	// keyForm tells apart the ways in which one key can be written.
	keyForm string
	// order is its time, or that of an earlier record of its partition if that is later.
	order time.Time
}

func (r record) String() string {
	return fmt.Sprintf("the record %d/%d of %s, %.400s", r.Partition, r.Offset, r.Timestamp.Format("15:04:05.000"), fmt.Sprint(r.key, " → ", r.value))
}

// isDeletion reports whether the record says that its row is gone. A delta says so only with others.
func (r record) isDeletion() bool { return r.Value == nil || r.value["_deleted"] == "true" }

// exposes reports whether any part of a record holds a value of the secret column.
func exposes(r *kgo.Record) bool {
	parts := [][]byte{r.Key, r.Value}
	for _, header := range r.Headers {
		parts = append(parts, header.Value)
	}
	return bytes.Contains(bytes.Join(parts, nil), []byte(secretMark))
}

// topicReader decodes a topic as it grows.
type topicReader struct {
	topic   *harness.Topic
	decoder *harness.Decoder
	schemas *harness.Avro
	keyKind columnType
	// forms holds the form of Avro keys by their schema's id, and ends the order of each partition's last record.
	forms   map[uint32]string
	ends    map[int32]time.Time
	records []record
}

// followTopic reads the data topic from its beginning, with the partitions that it has now.
func (s *site) followTopic() {
	registry := testrig.Apicurio(s.t)
	s.reader = &topicReader{
		topic: harness.OpenTopic(s.t, s.broker, s.dataTopic()), decoder: harness.NewDecoder(registry), schemas: harness.NewAvro(registry),
		keyKind: s.setup.table.kindOf(keyColumn), forms: map[uint32]string{}, ends: map[int32]time.Time{},
	}
}

// leaveTopic judges the records of a topic that is about to be deleted or given up.
func (s *site) leaveTopic() {
	if s.violation == nil {
		s.violation = s.wrongRecord()
	}
}

// read returns all records so far. Kafka gives no order between partitions, so there it is that of their times.
func (p *topicReader) read(t *testing.T) []record {
	for _, raw := range p.topic.Records(t)[len(p.records):] {
		r := record{Record: raw, key: p.decoder.Fields(t, raw.Key), value: p.decoder.Fields(t, raw.Value)}
		if raw.Timestamp.After(p.ends[raw.Partition]) {
			p.ends[raw.Partition] = raw.Timestamp
		}
		r.order, r.keyForm = p.ends[raw.Partition], p.formOf(t, r)
		p.records = append(p.records, r)
	}
	slices.SortStableFunc(p.records, func(a, b record) int { return a.order.Compare(b.order) })
	return p.records
}

func (p *topicReader) formOf(t *testing.T, r record) string {
	switch {
	case r.Key == nil:
		return ""
	case p.keyKind.isTime() && len(r.key[keyColumn]) == microsDigits:
		return "micros"
	case p.keyKind.isTime():
		return "millis"
	case p.keyKind != integer && p.keyKind != bigint:
		return ""
	case r.Key[0] == '{' && bytes.Contains(r.Key, []byte(`"k":"`)):
		return "string"
	case r.Key[0] == '{':
		return "number"
	}
	id := harness.SchemaID(t, r.Key)
	if p.forms[id] == "" {
		var schema struct {
			Fields []struct{ Type json.RawMessage }
		}
		check(t, json.Unmarshal([]byte(p.schemas.Schema(t, r.Key)), &schema))
		p.forms[id] = string(avroKeyType.Find(schema.Fields[len(schema.Fields)-1].Type))
	}
	return p.forms[id]
}

var avroKeyType = regexp.MustCompile(`\b(int|long|string)\b`)
