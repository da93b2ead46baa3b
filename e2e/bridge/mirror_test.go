package bridge

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tidemark/tidemark/internal/api/progress"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

// mirror has a table for each method of mode=auto.
func mirror(t *testing.T, w worker, db *testrig.JDBCDatabase) {
	stamped := newTable(t, db, "stamped", "ID {id} NOT NULL PRIMARY KEY, UPDATED_AT {time} NOT NULL, NOTE {text}", "UPDATED_AT")
	numbered := newTable(t, db, "numbered", "ID "+db.Types.Identity+" PRIMARY KEY, NOTE {text}")
	keyed := newTable(t, db, "keyed", "ID {text} NOT NULL PRIMARY KEY, NOTE {text}")
	keyless := newTable(t, db, "keyless", "ID {id}, NOTE {text}")
	doomed := newTable(t, db, "doomed", "ID {id} NOT NULL PRIMARY KEY, NOTE {text}")
	add := func(n int, note string) {
		stamped.insert(t, n, old(n), note)
		numbered.exec(t, "INSERT INTO {t} (NOTE) VALUES (?)", note)
		keyed.insert(t, fmt.Sprint("key ", n), note)
		keyless.insert(t, n, note)
	}
	add(1, "kept")
	add(2, "to update")
	add(3, "to delete")
	doomed.insert(t, 1, "kept")

	settings := connectorTo(db).With("mode", "auto", "topic.template", "{table}", "reconcile.interval.ms", "1000",
		"table.poll.interval.ms", "1000", "reconcile.max.load.percent", "100")
	if db.Kind == given {
		// A pattern, since an entry of a white list is reported once its table has gone.
		names := []string{stamped.name, numbered.name, keyed.name, keyless.name, doomed.name}
		settings["table.include.list"] = `(?i)(.*\.)?(` + strings.Join(names, "|") + ")"
	}
	r := w.read(t, settings)
	awaitMirror := func() {
		t.Helper()
		for _, x := range []table{stamped, numbered, keyed} {
			r.awaitCopy(t, x, "ID", "NOTE")
		}
		r.awaitPass(t, keyless, "ID", "NOTE")
	}
	awaitMirror()
	r.awaitCopy(t, doomed, "ID", "NOTE")
	equal(t, "the methods", r.methods(t), map[string]string{
		stamped.name: "timestamp", numbered.name: "incrementing", keyed.name: "sweeps", doomed.name: "sweeps", keyless.name: "whole",
	})

	doomed.migrate(t, "DROP TABLE {t}")
	add(4, "inserted")
	for _, x := range []table{stamped, numbered, keyed, keyless} {
		x.exec(t, "UPDATE {t} SET NOTE = 'updated' WHERE NOTE = 'to update'")
		x.exec(t, "DELETE FROM {t} WHERE NOTE = 'to delete'")
	}
	awaitMirror()

	for _, x := range []table{stamped, keyed} {
		x.migrate(t, "ALTER TABLE {t} ADD EXTRA "+db.Types.Int)
		x.exec(t, "UPDATE {t} SET EXTRA = 7 WHERE NOTE = 'kept'")
	}
	r.awaitCopy(t, stamped, "ID", "NOTE", "EXTRA")
	r.awaitCopy(t, keyed, "ID", "NOTE", "EXTRA")

	testrig.Eventually(t, "the marker of the dropped table", func() bool {
		return slices.ContainsFunc(r.markers(t, doomed), func(m marker) bool { return m.Type == "dropped" })
	})
	equal(t, "the records of the dropped table", len(r.topicOf(doomed.name).Records(t)), 1)
	await(t, "a status without trouble", func() string {
		p := r.Progress(t, r.name)
		if len(p.Errors) > 0 || len(p.Tables) != 4 || slices.ContainsFunc(p.Tables, progress.Table.Troubled) {
			return fmt.Sprintf("%+v", p)
		}
		return ""
	})
}

// migrate tries a statement until it succeeds, since Firebird and Oracle refuse to change a table that is being read.
func (x table) migrate(t *testing.T, statement string) {
	t.Helper()
	await(t, statement, func() string {
		if _, err := x.db.Admin.Exec(strings.ReplaceAll(statement, "{t}", x.name)); err != nil {
			return err.Error()
		}
		return ""
	})
}

// methods returns the first word of each table's method, by its bare name.
func (r *reader) methods(t *testing.T) map[string]string {
	t.Helper()
	methods := map[string]string{}
	for _, table := range r.Progress(t, r.name).Tables {
		name := table.Table[strings.LastIndex(table.Table, ".")+1:]
		word, _, _ := strings.Cut(table.Method, " ")
		methods[name] = strings.TrimSuffix(word, ",")
	}
	return methods
}

type marker struct{ Type, Pass string }

func (r *reader) markers(t *testing.T, x table) (markers []marker) {
	t.Helper()
	for _, record := range r.topicOf(x.name + ".windows").Records(t) {
		var m marker
		check(t, json.Unmarshal(record.Value, &m))
		markers = append(markers, m)
	}
	return markers
}

// awaitPass waits until the last whole pass of a table without a key equals it.
func (r *reader) awaitPass(t *testing.T, x table, columns ...string) {
	t.Helper()
	want := x.lines(t, columns...)
	await(t, "a pass that equals "+x.name, func() string {
		markers := r.markers(t, x)
		if len(markers) == 0 {
			return "there is no marker"
		}
		isOfLastPass := func(h kgo.RecordHeader) bool {
			return h.Key == "tidemark.pass" && string(h.Value) == markers[len(markers)-1].Pass
		}
		var got []string
		for _, record := range r.topicOf(x.name).Records(t) {
			if slices.ContainsFunc(record.Headers, isOfLastPass) {
				got = append(got, line(r.decoder.Fields(t, record.Value), columns))
			}
		}
		return cmp.Diff(want, sorted(got))
	})
}
