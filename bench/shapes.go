package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/tidemark/tidemark/internal/test/testrig"
)

const (
	smt = "org.apache.kafka.connect.transforms."
	// stall is long enough for every buffer to fill.
	stall = 3 * time.Second
)

func keyTransforms() []string {
	return []string{"key.converter", "org.apache.kafka.connect.converters.LongConverter", "transforms", "key,id",
		"transforms.key.type", smt + "ValueToKey", "transforms.key.fields", "id",
		"transforms.id.type", smt + "ExtractField$Key", "transforms.id.field", "id"}
}

func typicalTransforms() []string {
	return append(keyTransforms(), "transforms", "key,id,mask,rename,origin,text",
		"transforms.mask.type", smt+"MaskField$Value", "transforms.mask.fields", "email",
		"transforms.rename.type", smt+"ReplaceField$Value", "transforms.rename.renames", "note:remark",
		"transforms.origin.type", smt+"InsertField$Value", "transforms.origin.static.field", "origin", "transforms.origin.static.value", "shop",
		"transforms.text.type", smt+"TimestampConverter$Value", "transforms.text.field", "updated_at",
		"transforms.text.target.type", "string", "transforms.text.format", "yyyy-MM-dd HH:mm:ss.SSS")
}

func defineShapes(flags *flag.FlagSet) experiment {
	rows := countFlag(flags, "shapes.rows", 1_000_000, 1, "rows of ten columns")
	wideRows := countFlag(flags, "shapes.wide", 50_000, 1, "rows of 100 columns")
	largeRows := countFlag(flags, "shapes.large", 2000, 1, "rows with a value of 100 KB")
	return func(ctx context.Context, s *stand) error {
		db, err := s.oldOrders(ctx, "shapes", max(*rows, *wideRows, *largeRows))
		if err != nil {
			return err
		}
		if err := fillShapes(ctx, db, *rows, *wideRows, *largeRows); err != nil {
			return err
		}
		narrow := job{db: db, table: "orders", mode: modeID, rows: *rows}
		wide, large := job{db: db, table: "wide", mode: modeID, rows: *wideRows}, job{db: db, table: "large", mode: modeID, rows: *largeRows}
		once, ledger, keyed, chained, json := narrow, narrow, narrow, narrow, narrow
		once.worker, json.worker = []string{"exactly.once.source.support", "enabled"}, plainJSON()
		ledger.worker = []string{"ledger.cache.dir", filepath.Join(s.dir, "ledger")}
		ledger.connector = []string{"reconcile.interval.ms", "86400000", "deletes", "tombstone", "message.key", "primary"}
		keyed.connector, chained.connector = keyTransforms(), typicalTransforms()
		same := []*entrant{narrow.as("ten columns"), once.as("exactly-once"), ledger.as("a ledger"),
			keyed.as("ValueToKey, ExtractField"), chained.as("six transforms"), json.as("JSON")}
		others := []*entrant{wide.as("100 columns"), large.as("100 KB values")}
		if err := errors.Join(s.takeTurns(ctx, same...), s.takeTurns(ctx, others...)); err != nil {
			return err
		}
		narrow.meanwhile, large.meanwhile = s.stallBroker, s.stallBroker
		for _, e := range []*entrant{narrow.as("ten columns, broker stalled"), large.as("100 KB values, broker stalled")} {
			if err := e.runOnce(ctx, s); err != nil {
				return err
			}
			others = append(others, e)
		}
		t := newTable(fmt.Sprintf("shapes: first load by id from MySQL to Avro, medians of %d runs, or one with a stall of %s", s.runs, stall), "case|"+figuresHeader+"|against plain")
		defer t.print()
		for _, e := range same {
			t.row("%s|%s|%.0f%%", e.name, e.figures(), 100*e.rate()/same[0].rate())
		}
		for _, e := range others {
			t.row("%s|%s|", e.name, e.figures())
		}
		return nil
	}
}

// fillShapes derives the tables wide and large from orders, and then cuts that to its own length.
func fillShapes(ctx context.Context, db *testrig.Database, rows, wide, large int) error {
	columns := []string{"id"}
	for i := range 11 {
		for name := range strings.FieldsSeq("customer_id status email amount weight quantity due note updated_at") {
			columns = append(columns, fmt.Sprintf("%s AS %[1]s%d", name, i))
		}
	}
	return execute(ctx, db.Admin, "ALTER INSTANCE DISABLE INNODB REDO_LOG",
		fmt.Sprintf("CREATE TABLE wide (PRIMARY KEY (id)) SELECT %s FROM orders WHERE id <= %d", strings.Join(columns, ", "), wide),
		fmt.Sprintf("CREATE TABLE large (body MEDIUMTEXT, PRIMARY KEY (id)) SELECT *, REPEAT(SHA1(id), 2500) AS body FROM orders WHERE id <= %d", large),
		"ALTER INSTANCE ENABLE INNODB REDO_LOG", fmt.Sprint("DELETE FROM orders WHERE id > ", rows), "ANALYZE TABLE wide, large")
}

// stallBroker freezes the broker for a while. Its connections stay open, and take nothing.
func (s *stand) stallBroker(ctx context.Context) error {
	return errors.Join(s.kafka.Signal(syscall.SIGSTOP), sleep(ctx, stall), s.kafka.Signal(syscall.SIGCONT))
}
