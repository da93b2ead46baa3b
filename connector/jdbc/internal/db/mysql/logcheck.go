package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

func (db *database) CheckLog(ctx context.Context, _ dialect.LogNames, tables []dialect.Table) (r dialect.LogReport, err error) {
	s, err := db.connectForLog(ctx)
	if err != nil {
		return r, err
	}
	defer s.Close()
	if r.Needs, err = s.needs(ctx); err != nil {
		return r, err
	}
	if r.Refusal() == nil {
		need, isNeed := errors.AsType[dialect.LogNeed](s.tryDump(ctx))
		if isNeed {
			r.Needs = append(r.Needs, need)
		}
	}
	r.Unfit = map[dialect.Table]string{}
	for _, t := range tables {
		described, err := s.describe(ctx, t)
		if err != nil {
			return r, err
		}
		if described.Unfit != "" {
			r.Unfit[t] = described.Unfit
		}
	}
	return r, nil
}

func (s *logServer) tryDump(ctx context.Context) error {
	head, err := s.head(ctx)
	if err != nil {
		return err
	}
	d, err := s.openDump(ctx, head, true)
	if err != nil {
		return s.explainDump(err)
	}
	d.close()
	return nil
}

func (s *logServer) needOfRights() dialect.LogNeed {
	return dialect.LogNeed{Why: "The account may not read the binary log.", SQL: []string{s.grant("REPLICATION SLAVE, REPLICATION CLIENT ON *.*")}}
}

// explainDump adds the remedy to a refusal to send the log. MariaDB words that as a refused login.
func (s *logServer) explainDump(err error) error {
	if !errors.Is(err, dialect.ErrLogin) && isServerError(err, errRightNeeded, errLoginDenied) {
		return s.needOfRights()
	}
	return err
}

// needs returns what the server's settings and the account lack.
func (s *logServer) needs(ctx context.Context) (needs []dialect.LogNeed, err error) {
	ctx, cancel := context.WithTimeout(ctx, logCall)
	defer cancel()
	if s.proxied {
		return []dialect.LogNeed{{Why: "The address is that of a proxy which may route each statement. The log needs a connection to one server."}}, nil
	}
	variables, err := s.show(ctx, "VARIABLES", "log_bin", "binlog_format", "log_replica_updates", "log_slave_updates",
		"wsrep_on", "gtid_mode", "performance_schema")
	if err != nil {
		return nil, err
	}
	if variables["log_bin"] != "ON" {
		needs = append(needs, dialect.LogNeed{Why: "The server keeps no binary log. Set log_bin and server_id in its configuration, and restart it."})
	}
	if format := variables["binlog_format"]; format != "ROW" {
		needs = append(needs, dialect.LogNeed{SQL: []string{"SET GLOBAL binlog_format = 'ROW';"},
			Why: fmt.Sprintf("binlog_format is %s, which does not log individual rows. Set it in the server's configuration too, and have the writers reconnect.", format)})
	}
	looks := []func(context.Context, map[string]string) ([]dialect.LogNeed, error){s.needsOfFilters, s.needsOfReplica, s.needsOfBarrier}
	for _, look := range looks {
		more, err := look(ctx, variables)
		if err != nil {
			return nil, err
		}
		needs = append(needs, more...)
	}
	return needs, nil
}

func (s *logServer) needsOfFilters(ctx context.Context, variables map[string]string) ([]dialect.LogNeed, error) {
	status, err := s.status(ctx)
	switch {
	case errors.Is(err, dialect.ErrDenied):
		return []dialect.LogNeed{s.needOfRights()}, nil
	case variables["log_bin"] != "ON":
		return nil, nil
	case err != nil || status["Binlog_Do_DB"]+status["Binlog_Ignore_DB"] == "":
		return nil, err
	}
	return []dialect.LogNeed{{Why: "The binary log is filtered, and so may lack changes. Remove binlog-do-db and binlog-ignore-db from the server's configuration, and restart it."}}, nil
}

func (s *logServer) needsOfReplica(ctx context.Context, variables map[string]string) ([]dialect.LogNeed, error) {
	const remedy = "Set log_slave_updates in its configuration, and restart it."
	if cmp.Or(variables["log_replica_updates"], variables["log_slave_updates"]) == "ON" {
		return nil, nil
	}
	replicates, err := s.replicates(ctx, variables)
	switch {
	case replicates || variables["wsrep_on"] == "ON":
		return []dialect.LogNeed{{Why: "The server applies changes from another server, and does not log them. " + remedy}}, nil
	case errors.Is(err, errUnavailable) && s.mariaDB:
		return []dialect.LogNeed{{Advisory: true, SQL: []string{s.grant("SLAVE MONITOR ON *.*")},
			Why: "The account cannot see whether the server is a replica, whose log would lack the changes that it applies."}}, nil
	case errors.Is(err, errUnavailable):
		return nil, nil // That right is needed for the log too.
	}
	return nil, err
}

// recordsTransactions gives 1 if performance_schema records every session's transactions.
const recordsTransactions = `SELECT (SELECT COUNT(*) FROM performance_schema.setup_consumers WHERE ENABLED = 'YES'
		AND NAME IN ('global_instrumentation', 'thread_instrumentation', 'events_transactions_current')) = 3
	AND EXISTS (SELECT 1 FROM performance_schema.setup_instruments WHERE NAME = 'transaction' AND ENABLED = 'YES')
	AND NOT EXISTS (SELECT 1 FROM performance_schema.threads WHERE INSTRUMENTED <> 'YES' AND PROCESSLIST_ID IS NOT NULL)
	AND NOT EXISTS (SELECT 1 FROM performance_schema.setup_actors WHERE ENABLED <> 'YES')
	AND NOT EXISTS (SELECT 1 FROM performance_schema.events_transactions_current WHERE FALSE) AS records`

// needsOfBarrier also finds out whether the barrier may use performance_schema.
func (s *logServer) needsOfBarrier(ctx context.Context, variables map[string]string) ([]dialect.LogNeed, error) {
	if s.mariaDB || variables["gtid_mode"] == "ON" {
		return nil, nil
	}
	need := dialect.LogNeed{Advisory: true, Why: "Without GTIDs, or access to the transactions in performance_schema, " +
		"a change is fetched only at a moment when nothing is committing. On a busy server such moments may be rare."}
	records, err := s.fetchFirst(ctx, recordsTransactions)
	if errors.Is(err, errUnavailable) {
		need.SQL = []string{s.grant("SELECT ON performance_schema.*")}
	} else if err != nil {
		return nil, err
	}
	if s.showsCommits = len(records) > 0 && records[0]["records"] == "1"; s.showsCommits {
		return nil, nil
	}
	return []dialect.LogNeed{need}, nil
}
