package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dial"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

var _ dialect.Logging = (*database)(nil)

// logCall bounds each statement that reading the log needs.
const logCall = 15 * time.Second

// log implements dialect.Log, with one connection for the stream and one for statements.
type log struct {
	server *logServer
	sender *sender
	// origin has the Source and the Epoch of its positions.
	origin     dialect.LogPosition
	translator translator
}

// logServer is a connection that asks a server about its log.
type logServer struct {
	*conn
	names dialect.LogNames
}

func (db *database) connectForLog(ctx context.Context, names dialect.LogNames) (*logServer, error) {
	ctx, cancel := context.WithTimeout(ctx, logCall)
	defer cancel()
	opened, err := db.Connect(ctx)
	if err != nil {
		return nil, err
	}
	c := opened.(*conn) //nolint:forcetypeassert // It is this package's.
	if c.abilities.version < version11 {
		return nil, errors.Join(errors.New("the log of a server before PostgreSQL 11 does not record TRUNCATE; set capture=poll"), c.Close())
	}
	return &logServer{c, names}, nil
}

// ask is fetch under a time limit.
func (s *logServer) ask(ctx context.Context, sql string) ([][]string, error) {
	ctx, cancel := context.WithTimeout(ctx, logCall)
	defer cancel()
	return s.fetch(ctx, sql)
}

func (s *logServer) askRow(ctx context.Context, sql string) ([]string, error) {
	return dial.FirstRow(s.ask(ctx, sql))
}

func (db *database) OpenLog(ctx context.Context, names dialect.LogNames) (dialect.Log, error) {
	server, err := db.connectForLog(ctx, names)
	if err != nil {
		return nil, err
	}
	l := &log{server: server}
	if err := l.open(ctx); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// selectEpoch changes when the server recovers from a crash, as one that is restored from a copy of its disk
// does too. It may then lack transactions that have been seen, and write others at their positions.
const selectEpoch = "SELECT extract(epoch FROM stats_reset)::int8 FROM pg_catalog.pg_stat_archiver"

func (l *log) open(ctx context.Context) error {
	needs, err := l.server.needs(ctx, nil)
	if err == nil {
		err = dialect.LogReport{Needs: needs}.Refusal()
	}
	if err != nil {
		return err
	}
	if l.sender, err = l.server.connectSender(ctx); err != nil {
		return err
	}
	epoch, err := l.server.askRow(ctx, selectEpoch)
	if err == nil {
		l.origin = dialect.LogPosition{Source: l.sender.source, Epoch: number(epoch[0])}
	}
	return err
}

func (l *log) at(lsn uint64) dialect.LogPosition {
	p := l.origin
	p.Offset = lsn
	return p
}

func (l *log) Server() string { return l.server.server }

func (l *log) Lacks(ctx context.Context, p dialect.LogPosition) (string, error) {
	switch {
	case p.Source != l.origin.Source:
		return "the address leads to another server or timeline, as after a failover", nil
	case p.Epoch != l.origin.Epoch:
		return "the server has crashed or been restored, so its log and its tables may differ", nil
	}
	s, err := l.server.slot(ctx)
	name := l.server.names.Slot
	switch {
	case err != nil:
		return "", err
	case !s.exists:
		return fmt.Sprintf("replication slot %s has been dropped", name), nil
	case s.invalid:
		return fmt.Sprintf("the server has invalidated replication slot %s", name), nil
	case p.Offset < s.confirmed: // The server would silently start there.
		return fmt.Sprintf("replication slot %s has been advanced, or made again", name), nil
	case p.Offset > s.head:
		return "the server's log ends before the stored position", nil
	}
	return "", nil
}

func (l *log) Start(ctx context.Context, from dialect.LogPosition) (dialect.LogPosition, error) {
	if from.IsZero() {
		head, err := l.prepareSlot(ctx)
		if err != nil {
			return from, err
		}
		from = l.at(head)
	}
	if err := l.sender.start(ctx, l.server.names, from.Offset); err != nil {
		return from, l.discardIfLost(ctx, err)
	}
	// Nobody can move the slot now.
	if cause, err := l.Lacks(ctx, from); err != nil || cause != "" {
		return from, errors.Join(err, connector.Retriable(errors.New("the slot changed as reading began")))
	}
	l.translator = newTranslator(l.server, from)
	return from, nil
}

// prepareSlot makes sure of a slot that can be read, and returns the log's end.
func (l *log) prepareSlot(ctx context.Context) (uint64, error) {
	s, err := l.server.slot(ctx)
	if err == nil && s.invalid {
		err = l.server.dropSlot(ctx, false)
	}
	if err == nil && (s.invalid || !s.exists) {
		if err = l.sender.createSlot(ctx, l.server.names); err == nil {
			s, err = l.server.slot(ctx)
		}
	}
	return max(s.head, s.confirmed), err
}

// discardIfLost drops a slot that can never be read on, and would only fill the disk.
func (l *log) discardIfLost(ctx context.Context, err error) error {
	if errors.Is(err, dialect.ErrLogLost) {
		l.sender.close()
		return errors.Join(err, l.server.dropSlot(ctx, false))
	}
	return err
}

func (l *log) Watch(ctx context.Context, tables []dialect.Table, sink dialect.LogSink) error {
	return l.translator.watch(ctx, tables, sink)
}

func (l *log) Next(ctx context.Context, until time.Time, sink dialect.LogSink) (bool, error) {
	m, err := l.sender.next(ctx, until)
	if m == nil || err != nil {
		return false, l.discardIfLost(ctx, err)
	}
	l.translator.take(m, sink)
	return true, nil
}

func (l *log) Unseen(ctx context.Context) (string, error) {
	if len(l.translator.unseen) == 0 {
		return "", nil
	}
	r, err := l.server.askRow(ctx, "SELECT txid_current_snapshot()")
	if err != nil {
		return "", err
	}
	if l.translator.unseen = hiddenFrom(r[0], l.translator.unseen); len(l.translator.unseen) == 0 {
		return "", nil
	}
	return fmt.Sprintf("transaction %d to become visible, as it does once a synchronous standby has answered", l.translator.unseen[0]), nil
}

// hiddenFrom keeps those of some committed transactions that a snapshot, "xmin:xmax:running,...", does not see.
func hiddenFrom(snapshot string, xids []uint32) []uint32 {
	parts := strings.FieldsFunc(snapshot, func(r rune) bool { return r == ':' || r == ',' })
	next, running := uint32(number(parts[1])), map[uint32]bool{}
	for _, xid := range parts[2:] {
		running[uint32(number(xid))] = true
	}
	hidden := xids[:0]
	for _, xid := range xids {
		if int32(xid-next) >= 0 || running[xid] { // Ids wrap around.
			hidden = append(hidden, xid)
		}
	}
	return hidden
}

func (l *log) Head(ctx context.Context) (dialect.LogHead, error) {
	s, err := l.server.slot(ctx)
	return dialect.LogHead{Position: l.at(s.head), Retained: s.retained}, err
}

func (l *log) Confirm(p dialect.LogPosition) error { return l.sender.confirm(p.Offset) }

func (l *log) Close() {
	if l.sender != nil {
		l.sender.close()
	}
	_ = l.server.Close()
}
