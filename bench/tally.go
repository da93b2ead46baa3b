package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark/tidemark/internal/test/harness"
)

// tally counts the arrivals of the rows with ids 1 to n.
type tally struct {
	// arrived holds when each row first came, in Unix nanoseconds, or 0.
	arrived        []int64
	lost, repeated int
	// optional is set if the id is an Avro union with null.
	optional bool
	// deleted, unless it is nil, has the id taken from a key in JSON, and holds which records were tombstones.
	deleted []bool
	// from is the offset to begin at.
	from int64
}

func newTally(rows int) *tally { return &tally{arrived: make([]int64, rows), lost: rows} }

func (t *tally) add(id int64, at time.Time) error {
	switch {
	case id < 1 || id > int64(len(t.arrived)):
		return fmt.Errorf("a record has id %d, which was never written", id)
	case t.arrived[id-1] != 0:
		t.repeated++
	default:
		t.arrived[id-1] = at.UnixNano()
		t.lost--
	}
	return nil
}

// delays returns how long after its commit each row arrived, leaving out the lost ones.
func (t *tally) delays(committed []int64) []time.Duration {
	delays := make([]time.Duration, 0, len(t.arrived)-t.lost)
	for i, at := range t.arrived {
		if at != 0 {
			// A row can reach the consumer before its writer hears of the commit.
			delays = append(delays, time.Duration(max(at-committed[i], 0)))
		}
	}
	return delays
}

// complete returns an error if a row is missing.
func (t *tally) complete(what string) error {
	for i, at := range t.arrived {
		if at == 0 {
			return fmt.Errorf("%s: %d of %d rows are missing, the first with id %d", what, t.lost, len(t.arrived), i+1)
		}
	}
	return nil
}

// consumer reads topics into tallies, with a Kafka client and a decoder that the worker does not use.
type consumer struct {
	stand   *stand
	client  *kgo.Client
	tallies map[string]*tally
	codecs  map[uint32]*goavro.Codec
	cancel  context.CancelFunc
	reading sync.WaitGroup

	mu   sync.Mutex
	next map[string]int64
	err  error
}

// consume starts to read topics of one partition. The tallies may be read after finish or close.
func (s *stand) consume(ctx context.Context, tallies map[string]*tally) (*consumer, error) {
	starts := map[string]map[int32]kgo.Offset{}
	for topic, t := range tallies {
		starts[topic] = map[int32]kgo.Offset{0: kgo.NewOffset().At(t.from)}
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(s.kafka.Address()), kgo.ConsumePartitions(starts),
		kgo.MetadataMinAge(100*time.Millisecond), kgo.FetchMaxWait(100*time.Millisecond), kgo.FetchMaxPartitionBytes(8<<20),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	if err != nil {
		return nil, err
	}
	c := &consumer{stand: s, client: client, tallies: tallies, codecs: map[uint32]*goavro.Codec{}, next: map[string]int64{}}
	ctx, c.cancel = context.WithCancel(ctx)
	c.reading.Go(func() {
		for ctx.Err() == nil {
			c.take(client.PollFetches(ctx), time.Now())
		}
	})
	return c, nil
}

func (c *consumer) take(fetches kgo.Fetches, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		t := c.tallies[p.Topic]
		for _, r := range p.Records {
			if r.Attrs.IsControl() {
				continue
			}
			id, err := c.id(r, t)
			if err == nil {
				err = t.add(id, now)
			}
			if err == nil && t.deleted != nil {
				t.deleted[id-1] = r.Value == nil || string(r.Value) == "null" // Debezium's keeps its schema, and so is written.
			}
			if err != nil && c.err == nil {
				c.err = fmt.Errorf("%s at offset %d: %w", p.Topic, r.Offset, err)
			}
		}
		if n := len(p.Records); n > 0 {
			c.next[p.Topic] = p.Records[n-1].Offset + 1
		}
	})
}

// id reads a record's first field. Decoding every record whole would take longer than the load, so
// only a sample is.
func (c *consumer) id(r *kgo.Record, t *tally) (int64, error) {
	whole := r.Offset%1000 == 0
	switch {
	case t.deleted != nil:
		return jsonID(bytes.TrimSuffix(r.Key, []byte("}")), false)
	case len(r.Value) < 6:
	case r.Value[0] == 0:
		return c.avroID(r, whole, t.optional)
	case r.Value[0] == '{':
		return jsonID(r.Value, whole)
	case r.Value[0] == bareMark:
		id, _ := binary.Varint(r.Value[1:])
		return id, nil
	}
	return 0, fmt.Errorf("%.40q is in no known format", r.Value)
}

func jsonID(value []byte, whole bool) (int64, error) {
	rest, found := bytes.CutPrefix(value, []byte(`{"id":`))
	if !found || whole && !json.Valid(value) {
		return 0, fmt.Errorf("%.200q is not a row in JSON", value)
	}
	digits, _, _ := bytes.Cut(rest, []byte(","))
	return strconv.ParseInt(string(digits), 10, 64)
}

func (c *consumer) avroID(r *kgo.Record, whole, optional bool) (int64, error) {
	field := r.Value[5:]
	if optional {
		field = field[1:]
	}
	id, _ := binary.Varint(field)
	if !whole {
		return id, nil
	}
	codec, err := c.codec(binary.BigEndian.Uint32(r.Value[1:]))
	if err != nil {
		return 0, err
	}
	value, rest, err := codec.NativeFromBinary(r.Value[5:])
	if err != nil {
		return 0, err
	}
	row, _ := value.(map[string]any)
	decoded := row["id"]
	if union, ok := decoded.(map[string]any); ok {
		decoded = union["long"]
	}
	if len(rest) > 0 || decoded != id {
		return 0, fmt.Errorf("row %d decodes to %v, with %d bytes left", id, value, len(rest))
	}
	return id, nil
}

func (c *consumer) codec(id uint32) (*goavro.Codec, error) {
	if codec := c.codecs[id]; codec != nil {
		return codec, nil
	}
	answer, err := harness.API{URL: c.stand.registry.URL}.Try(http.MethodGet, fmt.Sprintf("/schemas/ids/%d", id), nil)
	if err != nil {
		return nil, err
	}
	var found struct{ Schema string }
	if err := json.Unmarshal([]byte(answer.Body), &found); err != nil {
		return nil, err
	}
	c.codecs[id], err = goavro.NewCodec(found.Schema)
	return c.codecs[id], err
}

// lost returns the rows that a topic's tally still lacks.
func (c *consumer) lost(topic string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tallies[topic].lost
}

// finish reads to the present end of every topic, and closes the consumer.
func (c *consumer) finish(ctx context.Context) error {
	defer c.close()
	var topics []string
	for topic := range c.tallies {
		topics = append(topics, topic)
	}
	ends, err := c.stand.admin.ListEndOffsets(ctx, topics...)
	if err = errors.Join(err, ends.Error()); err != nil {
		return err
	}
	return await(ctx, "the end of the topics", 20*time.Millisecond, 5*patience, func() (bool, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, topic := range topics {
			if c.next[topic] < ends[topic][0].Offset {
				return false, c.err
			}
		}
		return true, c.err
	})
}

func (c *consumer) close() {
	c.cancel()
	c.reading.Wait()
	c.client.Close()
}

// count reads a whole topic, which should hold the given number of rows.
func (s *stand) count(ctx context.Context, topic string, rows int) (*tally, error) {
	t := newTally(rows)
	c, err := s.consume(ctx, map[string]*tally{topic: t})
	if err != nil {
		return nil, err
	}
	return t, c.finish(ctx)
}

// records returns the length of a topic, short of any open transaction.
func (s *stand) records(ctx context.Context, topic string) (int, error) {
	ends, err := s.admin.ListCommittedOffsets(ctx, topic)
	return int(ends[topic][0].Offset), errors.Join(err, ends.Error())
}
