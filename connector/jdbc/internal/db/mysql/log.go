package mysql

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

var _ dialect.Logging = (*database)(nil)

const (
	// logCall bounds each statement that reading the log needs.
	logCall = 15 * time.Second
	// checkEvery is how often the server's settings are looked at again.
	checkEvery = 10 * time.Second
	// firstOffset is that of a file's first event.
	firstOffset = 4
)

// log implements dialect.Log, with one connection for the events and one for statements.
type log struct {
	server  *logServer
	checked time.Time
	// epochs holds those of the files that Lacks has looked at, and 0 for one that is gone.
	epochs map[string]int64

	dump       *dump
	unwatch    func() bool
	translator translator
}

// logServer is a connection that asks a server about its log.
type logServer struct {
	*conn
	// source is as in dialect.LogPosition.
	source string
	// headSQL is the server's way to show its log's end.
	headSQL string
	// foldsNames is set if tables' names have no letter case, and padsText if a SELECT gives CHAR its full length.
	foldsNames, padsText bool
	// showsCommits is set if performance_schema can be relied on to show the transactions that are committing.
	showsCommits bool
}

func (db *database) connectForLog(ctx context.Context) (*logServer, error) {
	ctx, cancel := context.WithTimeout(ctx, logCall)
	defer cancel()
	opened, err := db.Connect(ctx)
	if err != nil {
		return nil, err
	}
	s := &logServer{conn: opened.(*conn), headSQL: "SHOW BINARY LOG STATUS"} //nolint:forcetypeassert // It is this package's.
	// MariaDB has no server_uuid. Its host's name may change with each start of a container, but a file's epoch does not.
	r, err := s.fetchRow(ctx, "SELECT CONCAT_WS('/', @@server_id /*!50700 , @@server_uuid */), @@lower_case_table_names, @@sql_mode")
	if err == nil {
		s.source, s.foldsNames, s.padsText = r[0], r[1] != "0", strings.Contains(r[2], "PAD_CHAR_TO_FULL_LENGTH")
		// One table's lock must not hold up the others' changes.
		_, err = s.fetch(ctx, "SET sql_mode = '', sql_quote_show_create = 1, lock_wait_timeout = 1")
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// ask is fetchRecords under a time limit.
func (s *logServer) ask(ctx context.Context, sql string) ([]map[string]string, error) {
	ctx, cancel := context.WithTimeout(ctx, logCall)
	defer cancel()
	return s.fetchRecords(ctx, sql)
}

// status returns the record of the log's end.
func (s *logServer) status(ctx context.Context) (map[string]string, error) {
	const older = "SHOW MASTER STATUS"
	records, err := s.ask(ctx, s.headSQL)
	if isServerError(err, errSyntax) && s.headSQL != older {
		s.headSQL = older
		return s.status(ctx)
	}
	if err != nil {
		return nil, err
	}
	if len(records) == 0 {
		return nil, errors.New("the server keeps no binary log")
	}
	return records[0], nil
}

func (s *logServer) position(file, offset string) (dialect.LogPosition, error) {
	n, err := strconv.ParseUint(offset, 10, 64)
	return dialect.LogPosition{Source: s.source, File: file, Offset: n}, err
}

func (s *logServer) head(ctx context.Context) (dialect.LogPosition, error) {
	status, err := s.status(ctx)
	if err != nil {
		return dialect.LogPosition{}, err
	}
	return s.position(status["File"], status["Position"])
}

// visibleHead returns the position before which MariaDB shows every transaction.
func (s *logServer) visibleHead(ctx context.Context) (dialect.LogPosition, error) {
	records, err := s.ask(ctx, "SHOW STATUS LIKE 'Binlog_snapshot_%'")
	if err != nil {
		return dialect.LogPosition{}, err
	}
	values := map[string]string{}
	for _, r := range records {
		values[strings.ToLower(r["Variable_name"])] = r["Value"]
	}
	return s.position(values["binlog_snapshot_file"], values["binlog_snapshot_position"])
}

func (db *database) OpenLog(ctx context.Context, _ dialect.LogNames) (dialect.Log, error) {
	server, err := db.connectForLog(ctx)
	if err != nil {
		return nil, err
	}
	l := &log{server: server, epochs: map[string]int64{}}
	if err := l.check(ctx); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (l *log) check(ctx context.Context) error {
	l.checked = time.Now()
	needs, err := l.server.needs(ctx)
	if err != nil {
		return err
	}
	return dialect.LogReport{Needs: needs}.Refusal()
}

func (l *log) Server() string { return l.server.server }

func (l *log) Lacks(ctx context.Context, p dialect.LogPosition) (string, error) {
	if p.Source != l.server.source {
		return "the address leads to another server, as after a failover", nil
	}
	epoch, known := l.epochs[p.File]
	if !known {
		d, err := l.server.openDump(ctx, dialect.LogPosition{File: p.File, Offset: firstOffset}, true)
		if err == nil {
			epoch = d.epoch
			d.close()
		} else if !errors.Is(err, dialect.ErrLogLost) {
			return "", l.server.explainDump(err)
		}
		l.epochs[p.File] = epoch
	}
	switch epoch {
	case 0:
		return fmt.Sprintf("the binary log %s has been purged", p.File), nil
	case p.Epoch:
		return "", nil
	}
	// Reading on would silently skip whatever the new file has before that offset.
	return fmt.Sprintf("the binary log was reset, and %s is another file", p.File), nil
}

func (l *log) Start(ctx context.Context, from dialect.LogPosition) (_ dialect.LogPosition, err error) {
	resumes := !from.IsZero()
	switch {
	case resumes:
	case l.server.mariaDB:
		from, err = l.server.visibleHead(ctx)
	default:
		from, err = l.server.head(ctx)
	}
	if err != nil {
		return from, err
	}
	if l.dump, err = l.server.openDump(ctx, from, false); err != nil {
		return from, l.server.explainDump(err)
	}
	if resumes && from.Epoch != l.dump.epoch {
		return from, lost(errors.New("the binary log was reset"))
	}
	l.unwatch = context.AfterFunc(ctx, func() { _ = l.dump.conn.socket.Close() })
	from.Epoch = l.dump.epoch
	l.translator = newTranslator(l.server, from)
	return from, nil
}

func (l *log) Watch(ctx context.Context, tables []dialect.Table, sink dialect.LogSink) error {
	if time.Since(l.checked) > checkEvery {
		if err := l.check(ctx); err != nil {
			return err
		}
	}
	return l.translator.watch(ctx, tables, sink)
}

func (l *log) Next(ctx context.Context, until time.Time, sink dialect.LogSink) (bool, error) {
	e, ok, err := l.dump.next(ctx, until)
	if !ok {
		return false, err
	}
	return true, l.translator.take(ctx, e, sink)
}

func (l *log) Unseen(ctx context.Context) (string, error) { return l.translator.barrier.unseen(ctx) }

func (l *log) Head(ctx context.Context) (dialect.LogHead, error) {
	head, err := l.server.head(ctx)
	return dialect.LogHead{Position: head}, err
}

// Confirm has nothing to do, since the server purges its log by age.
func (*log) Confirm(dialect.LogPosition) error { return nil }

func (l *log) Close() {
	if l.unwatch != nil {
		l.unwatch()
	}
	if l.dump != nil {
		l.dump.close()
	}
	_ = l.server.Close()
}
