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
func exposes(r *kgo.Record) bool { return bytes.Contains(bytesOf(r), []byte(secretMark)) }

func bytesOf(r *kgo.Record) []byte {
	parts := [][]byte{r.Key, r.Value}
	for _, header := range r.Headers {
		parts = append(parts, header.Value)
	}
	return bytes.Join(parts, nil)
}

// header is empty if the record has none of that name.
func (r record) header(name string) string {
	for _, header := range r.Headers {
		if header.Key == name {
			return string(header.Value)
		}
	}
	return ""
}

// wrongForm returns the first record whose headers or schema are not as the settings ask.
func (s *site) wrongForm(records []record) error {
	named, optional := s.setup.headers || s.setup.mirrors(), s.setup.optional || s.setup.mirrors()
	jobs := []string{"poll", "sweep", "resync", "pass"}
	if s.setup.capture != pollsOnly {
		jobs = append(jobs, "log")
	}
	for _, r := range records {
		table, job := r.header("tidemark.table"), r.header("tidemark.job")
		rightHeaders := table == "" && job == ""
		if named {
			rightHeaders = table == s.qualifiedName() && slices.Contains(jobs, job)
		}
		if !rightHeaders {
			return fmt.Errorf("the headers name the table %q and the job %q: %v", table, job, r)
		}
		if optional && s.setup.avro && r.Value != nil && !s.reader.hasOptionalID(s.t, r) {
			return fmt.Errorf("the field %s is not optional: %v", idColumn, r)
		}
	}
	return nil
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
	// optional holds the answers of hasOptionalID by the schema's id.
	optional map[uint32]bool
	// markerTopic is nil but for a mirror.
	markerTopic *harness.Topic
	markers     []marker
}

// followTopic reads the data topic from its beginning, with the partitions that it has now.
func (s *site) followTopic() {
	registry := testrig.Apicurio(s.t)
	s.reader = &topicReader{
		topic: harness.OpenTopic(s.t, s.broker, s.dataTopic()), decoder: harness.NewDecoder(registry), schemas: harness.NewAvro(registry),
		keyKind: s.setup.table.kindOf(keyColumn), forms: map[uint32]string{}, ends: map[int32]time.Time{}, optional: map[uint32]bool{},
	}
	if s.setup.hashesKey {
		s.reader.keyKind = varchar
	}
	if s.setup.mirrors() {
		s.reader.markerTopic = harness.OpenTopic(s.t, s.broker, s.dataTopic()+markerSuffix)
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
		p.forms[id] = string(avroKeyType.Find(p.typeOf(t, r.Key, keyColumn)))
	}
	return p.forms[id]
}

// hasOptionalID reports whether an Avro record's schema lets the id be null, which its column does not.
func (p *topicReader) hasOptionalID(t *testing.T, r record) bool {
	id := harness.SchemaID(t, r.Value)
	if !p.optional[id] {
		p.optional[id] = bytes.Contains(p.typeOf(t, r.Value, idColumn), []byte(`"null"`))
	}
	return p.optional[id]
}

// typeOf returns that of a field in the schema of an Avro key or value.
func (p *topicReader) typeOf(t *testing.T, data []byte, name string) json.RawMessage {
	var schema struct {
		Fields []struct {
			Name string
			Type json.RawMessage
		}
	}
	check(t, json.Unmarshal([]byte(p.schemas.Schema(t, data)), &schema))
	for _, field := range schema.Fields {
		if field.Name == name {
			return field.Type
		}
	}
	return nil
}

var avroKeyType = regexp.MustCompile(`\b(int|long|string)\b`)
