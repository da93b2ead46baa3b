package main

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

const (
	// bareCommand makes this program the bare loop, so that its CPU and memory are counted apart.
	bareCommand = "bare-loop"
	// bareMark begins each of the loop's records.
	bareMark = 1
)

func defineBare(flags *flag.FlagSet) experiment {
	rows := countFlag(flags, "bare.rows", 1_000_000, 1, "rows of each load beside the bare loop")
	return func(ctx context.Context, s *stand) error {
		t := newTable(fmt.Sprintf("bare: first load of ten mixed columns to Avro, beside a bare driver-to-producer loop, medians of %d runs", s.runs),
			"database|order|program|"+figuresHeader+"|against the loop")
		defer t.print()
		return s.eachDatabase(ctx, *rows, func(d filled) error {
			for _, by := range []struct{ mode, order string }{{modeID, "id"}, {modeBoth, "updated_at, id"}} {
				j := job{db: d.Database, table: "orders", mode: by.mode, rows: *rows}
				ours, loop := j.as("Tidemark"), &entrant{name: "bare loop", rows: *rows}
				loop.load = func(ctx context.Context, s *stand) (loadRun, error) { return j.runBare(ctx, s, d, by.order) }
				if err := s.takeTurns(ctx, ours, loop); err != nil {
					return err
				}
				t.row("%s|%s|%s|%s|", d.product, by.order, loop.name, loop.figures())
				t.row("%s|%s|%s|%s|%.2f", d.product, by.order, ours.name, ours.figures(), ours.rate()/loop.rate())
			}
			return nil
		})
	}
}

// runBare times the loop from its start until the broker has its records, and checks them.
func (j job) runBare(ctx context.Context, s *stand, d filled, order string) (r loadRun, err error) {
	_, topic := source(j.db, j.table, j.mode)
	program, err := os.Executable()
	if err = errors.Join(err, s.createTopics(ctx, topic)); err != nil {
		return r, err
	}
	watch, err := s.startWatch()
	if err != nil {
		return r, err
	}
	// Left to itself, MySQL sorts the whole table rather than follow the index.
	query := "SELECT * FROM " + j.table + " ORDER BY " + order
	if d.driver == "mysql" && j.mode != modeID {
		query = "SELECT * FROM " + j.table + " FORCE INDEX (updated_at) ORDER BY " + order
	}
	w, err := s.spawn(program, bareCommand, d.driver, d.dsn, query, s.kafka.Address(), topic)
	if err != nil {
		return r, err
	}
	if err := s.awaitRecords(ctx, w, topic, j.rows); err != nil {
		return r, err
	}
	if err := watch.stop(&r); err != nil {
		return r, err
	}
	if r.worker, err = w.stop(ctx); err != nil {
		return r, err
	}
	r.repeated, err = j.verify(ctx, s, topic)
	return r, err
}

// bareLoop is the least that copies a table: one statement through database/sql, trivial packing, and
// the producer with its delivery reports. It keeps no schema and no offset. It ends when ctx does.
func bareLoop(ctx context.Context, args []string) error {
	if len(args) != 5 {
		return errors.New("want a driver, a DSN, a query, a broker and a topic")
	}
	db, err := sql.Open(args[0], args[1])
	if err != nil {
		return err
	}
	defer db.Close()
	producer, err := kafka.NewProducer(&kafka.ConfigMap{"bootstrap.servers": args[3],
		"go.delivery.report.fields": "none", "go.events.channel.size": 10_000, "go.produce.channel.size": 1})
	if err != nil {
		return err
	}
	defer producer.Close()
	lost := make(chan error, 1)
	go func() {
		for event := range producer.Events() {
			if m, ok := event.(*kafka.Message); ok && m.TopicPartition.Error != nil {
				lost <- m.TopicPartition.Error
				return
			}
		}
	}()
	if err := copyRows(db, args[2], producer, args[4]); err != nil {
		return err
	}
	select {
	case err := <-lost:
		return err
	case <-ctx.Done():
		return nil
	}
}

func copyRows(db *sql.DB, query string, producer *kafka.Producer, topic string) error {
	rows, err := db.Query(query)
	if err != nil {
		return err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return err
	}
	var record packer
	columns := make([]any, len(names))
	for i := range columns {
		columns[i] = &record
	}
	message := kafka.Message{TopicPartition: kafka.TopicPartition{Topic: &topic, Partition: kafka.PartitionAny}}
	for rows.Next() {
		record = append(record[:0], bareMark)
		if err := rows.Scan(columns...); err != nil {
			return err
		}
		message.Value = record
		for err := producer.Produce(&message, nil); err != nil; err = producer.Produce(&message, nil) {
			if e, ok := errors.AsType[kafka.Error](err); !ok || e.Code() != kafka.ErrQueueFull {
				return err
			}
			time.Sleep(time.Millisecond)
		}
	}
	return rows.Err()
}

// packer appends each value as the driver gives it, which spares database/sql any conversion.
type packer []byte

func (p *packer) Scan(value any) error {
	switch v := value.(type) {
	case nil:
		*p = append(*p, 0)
	case int64:
		*p = binary.AppendVarint(*p, v)
	case float64:
		*p = binary.LittleEndian.AppendUint64(*p, math.Float64bits(v))
	case time.Time:
		*p = binary.AppendVarint(*p, v.UnixMicro())
	case []byte:
		*p = append(binary.AppendVarint(*p, int64(len(v))), v...)
	case string:
		*p = append(binary.AppendVarint(*p, int64(len(v))), v...)
	default:
		return fmt.Errorf("cannot pack a %T", value)
	}
	return nil
}
