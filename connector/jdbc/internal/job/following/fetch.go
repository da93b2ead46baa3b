package following

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/emit"
	"github.com/tidemark/tidemark/connector/jdbc/internal/feed"
	"github.com/tidemark/tidemark/connector/jdbc/internal/follow"
	"github.com/tidemark/tidemark/connector/jdbc/internal/logkey"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/internal/outlet"
)

// keysAtOnce is how many one statement asks for. From 1,000 on, MariaDB plans a list as a subquery.
const keysAtOnce = 900

var errOtherServer = connector.Retriable(errors.New("the connection leads to another server, not the one whose log is read, " +
	"and that server may not show those changes yet; if this lasts, connect through an address that leads to one server"))

// fetcher sends the present state of the rows that the log has named.
type fetcher struct {
	conn   *query.Conn
	out    *emit.Emitter
	member *follow.Member
	jobs   *feed.Jobs
	// strayed is set if, since the checksums of sweeps were last forgotten, the topic may have come to differ from a
	// range in a way that a sweep's look for deleted rows would not show.
	strayed                bool
	fetched, sent, deleted int64
}

// run fetches for a moment, and reports whether the round of keys has more.
func (f *fetcher) run(ctx context.Context) (more bool, err error) {
	server, err := f.conn.Clock.Server(ctx)
	if err != nil {
		return false, err
	}
	sameServer := f.member.Meet(server)
	work := f.member.Next(keysAtOnce)
	switch {
	case len(work.Keys) == 0:
		return false, nil
	case !sameServer:
		return false, errOtherServer
	}
	if err := f.jobs.Sweeps.NoteServer(ctx); err != nil {
		return false, err
	}
	for began := time.Now(); ; work = f.member.Next(keysAtOnce) {
		err := f.fetch(ctx, work)
		// Such keys may be of a type that the column no longer has, and would be refused for ever.
		if refused := query.IsRefusal(err) && !query.IsUnreadable(err); refused {
			f.member.Owe("the database refused to look for some keys")
			f.member.Fetched(work)
		}
		if err != nil || f.member.Fetched(work) {
			return false, err
		}
		if time.Since(began) >= feed.ChoreTurn {
			return true, nil
		}
	}
}

// fetch takes a row for gone only on two grounds: the log has it deleted, and a SELECT gives no row with that
// very key. A collation may give one that differs in its letter case.
func (f *fetcher) fetch(ctx context.Context, work follow.Work) error {
	t := f.conn.Table
	keys, deleted := f.parse(work)
	if len(keys) == 0 {
		return nil
	}
	read := emit.Reread{Page: query.Page{Where: []string{t.Key.AmongMany(keys)}, ByKeys: true}, Job: emit.ByLog, Reason: reasonFor(t)}
	if len(deleted) > 0 {
		read.Found = func(key poll.Key) { delete(deleted, key) }
	}
	page, err := f.out.Reread(ctx, read)
	f.fetched, f.sent = f.fetched+page.Rows, f.sent+page.Sent
	f.out.Ahead = f.out.Ahead || page.Sent > 0
	f.strayed = f.strayed || page.Sent > 0 && !t.Settings.Deletes
	if err != nil || len(deleted) == 0 {
		return err
	}
	var gone [][]dialect.Cell
	for _, key := range keys {
		if cells := deleted[key]; cells != nil {
			gone = append(gone, cells)
		}
	}
	f.strayed = true
	receipt, err := f.out.DeleteKeys(ctx, gone, f.member.Status().Adoption.Stage != "")
	f.deleted += receipt.Deleted
	if receipt.Doubted > 0 {
		f.member.Owe("a key is gone that could not be matched with its records")
	}
	return err
}

// parse returns the keys as SQL, and the values of those that the log has deleted.
func (f *fetcher) parse(work follow.Work) (keys []poll.Key, deleted map[poll.Key][]dialect.Cell) {
	key, row := f.conn.Table.Key, f.conn.KeyRow()
	places := make([]int, len(key.Names))
	for i, name := range key.Names {
		places[i] = slices.Index(work.Columns, name)
	}
	keys, deleted = make([]poll.Key, 0, len(work.Keys)), map[poll.Key][]dialect.Cell{}
	cells := make([]dialect.Cell, len(places))
	var values [][]byte
	for _, named := range work.Keys {
		values = logkey.Split(values[:0], []byte(named.Text))
		var literal poll.Key
		if parseValues(cells, key.Columns, places, values) {
			literal = row.With(cells).Key()
		}
		if literal == "" {
			f.member.Owe("the log has named a key that cannot be looked up")
			continue
		}
		keys = append(keys, literal)
		if named.Deleted {
			deleted[literal] = slices.Clone(cells)
		}
	}
	return keys, deleted
}

func parseValues(cells []dialect.Cell, columns []dialect.Column, places []int, values [][]byte) (ok bool) {
	for i, place := range places {
		if place < 0 || len(values) != len(places) {
			return false
		}
		if cells[i], ok = logkey.Parse(columns[i], values[place]); !ok {
			return false
		}
	}
	return true
}

// reasonFor leaves alone the rows before the configured start. An adopted row is sent even if it is as its
// entry says, since the sweep may have come to it just after the change.
func reasonFor(t *table.Table) func(poll.Cursor) outlet.Reason {
	initial := int64(poll.Lowest)
	if t.Settings.Mode != settings.Bulk {
		initial = t.Cursor.Initial().Cursor.Major
	}
	return func(at poll.Cursor) outlet.Reason {
		if t.IsPolled(at) && at.Major <= initial {
			return outlet.Known
		}
		return outlet.Disowned
	}
}
