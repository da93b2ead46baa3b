package jdbc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector/jdbc/internal/delay"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/pool"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/internal/outlet/survey"
)

var _ survey.Source = (*source)(nil)

// surveyPatience bounds the look at one table, so that one which is locked does not hold up the rest.
const surveyPatience = 15 * time.Second

// Draft implements survey.Source.
func (s *source) Draft(r survey.Request) (survey.Draft, config.Problems) { return s.worker.Draft(r) }

// Survey implements survey.Source. It asks the catalog, and for each table's columns.
func (s *source) Survey(ctx context.Context, raw map[string]string) (survey.Findings, error) {
	c, problems := s.worker.Parse(raw)
	if err := problems.Err(); err != nil {
		return survey.Findings{}, err
	}
	v := &surveyor{catalog: catalog{c}, watcher: pool.NewWatcher()}
	defer v.disconnect()
	err := v.run(ctx)
	return v.findings, err
}

// advisingConn is a connection that a survey can use.
type advisingConn interface {
	dialect.Conn
	dialect.Adviser
}

// surveyor is one survey, on a connection of its own.
type surveyor struct {
	catalog
	watcher  *pool.Watcher
	conn     advisingConn
	findings survey.Findings
	script   script
	log      logCheck
}

// connect does nothing if there is a connection.
func (v *surveyor) connect(ctx context.Context) error {
	if v.conn != nil {
		return nil
	}
	conn, err := v.Database.Connect(ctx)
	if err != nil {
		return err
	}
	var advises bool
	if v.conn, advises = conn.(advisingConn); !advises {
		return errors.Join(errors.New("this kind of database cannot be surveyed"), conn.Close())
	}
	return nil
}

func (v *surveyor) disconnect() {
	if v.conn != nil {
		_ = v.conn.Close()
		v.conn = nil
	}
}

// ask makes a call under a time limit. If that fails, the next one gets a new connection.
func (v *surveyor) ask(ctx context.Context, limit time.Duration, call func(context.Context) error) error {
	if err := v.connect(ctx); err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := call(limited)
	if err == nil {
		return nil
	}
	v.disconnect()
	if ctx.Err() == nil && limited.Err() != nil {
		return fmt.Errorf("the database did not answer within %v; a lock may be in the way", limit)
	}
	return err
}

func (v *surveyor) run(ctx context.Context) error {
	var listed []dialect.Table
	var estimates map[string]int64
	err := v.ask(ctx, query.ShortCall, func(ctx context.Context) (err error) {
		if _, listed, err = v.list(ctx, v.conn); err != nil {
			return err
		}
		estimates, err = v.conn.EstimateRows(ctx)
		return err
	})
	if err != nil {
		return err
	}
	slices.SortFunc(listed, func(a, b dialect.Table) int { return strings.Compare(a.String(), b.String()) })
	denied, err := v.lookAtAll(ctx, listed, estimates)
	if err != nil {
		return err
	}
	if err := v.lookAtLog(ctx); err != nil {
		return err
	}
	return v.ask(ctx, query.ShortCall, func(ctx context.Context) (err error) {
		if v.script.reading, err = v.conn.GrantReading(ctx, listed, denied); err != nil {
			return err
		}
		activity, err := v.conn.Activity(ctx)
		v.script.activity = activity.Grants
		v.findings.Script = v.script.lines()
		return err
	})
}

// lookAtLog follows the look at the tables.
func (v *surveyor) lookAtLog(ctx context.Context) (err error) {
	if v.script.log, err = v.log.ask(ctx, v.Connector); err != nil || !v.Capture.Log {
		return err
	}
	f := &v.findings
	f.Problems = append(f.Problems, v.log.warnings()...)
	if (dialect.LogReport{Needs: v.script.log}).Refusal() != nil {
		f.Problems.Errorf("", "the log cannot be followed until the server and the account are set up as the SQL and its comments say")
	}
	for i, t := range f.Tables {
		if t.Err == nil && v.log.unfit[t.Name] == "" {
			f.Tables[i].Delays = survey.Delays{Inserts: time.Second, Updates: time.Second, Deletes: time.Second}
		}
	}
	return nil
}

// lookAtAll fills in the tables, and returns those that the account may not read.
func (v *surveyor) lookAtAll(ctx context.Context, listed []dialect.Table, estimates map[string]int64) (denied []dialect.Table, err error) {
	f := &v.findings
	var readable []delay.Table
	byTopic := map[string]string{}
	for _, target := range v.targets(listed) {
		// A database that has gone is a failure of all.
		if err := errors.Join(ctx.Err(), v.connect(ctx)); err != nil {
			return nil, err
		}
		line := survey.Table{Name: target.Name, Topic: target.Topic, Rows: survey.UnknownRows}
		if rows, known := estimates[target.Name]; known {
			line.Rows = rows
		}
		var t *table.Table
		if other, taken := byTopic[v.topicName(target.Listed)]; taken {
			line.Err = sharedTopic(other, target.Name)
			f.Problems.Errorf("", "%v", line.Err)
		} else {
			byTopic[v.topicName(target.Listed)] = target.Name
			t, line.Err = v.lookAt(ctx, target)
		}
		switch {
		case line.Err == nil:
			method := t.Settings.Method
			line.Method, line.Reason = method.Name(), method.Why
			readable = append(readable, delay.Table{Method: method, Indexed: t.Paged, Rows: line.Rows})
		case errors.Is(line.Err, dialect.ErrDenied):
			denied = append(denied, target.Listed)
			v.lookAtUnread(ctx, target)
		}
		f.Tables = append(f.Tables, line)
	}
	if len(readable) == 0 {
		f.Problems.Errorf("", "the account can read no table, and a worker refuses a connector that has none")
	}
	delays := delay.Estimate(v.Connector, readable)
	for i := range f.Tables {
		if f.Tables[i].Err == nil {
			f.Tables[i].Delays, delays = delays[0], delays[1:]
		}
	}
	return denied, nil
}

func (v *surveyor) lookAt(ctx context.Context, target table.Target) (t *table.Table, err error) {
	err = v.ask(ctx, surveyPatience, func(ctx context.Context) error {
		c := query.New(v.Connector, v.conn, func(string) *pool.Watcher { return v.watcher })
		if err := c.Describe(ctx, target, settings.Method{}); err != nil {
			return err
		}
		t = c.Table
		v.log.add(c)
		for _, warning := range c.Visibility.Warnings() {
			v.findings.Problems.Warnf("", "%s", warning)
		}
		return v.advise(ctx, target, t.Found, t.Settings.Method)
	})
	if blamed, ok := errors.AsType[settings.Error](err); ok && blamed.Setting == v.Tables.Culprit(err) {
		err = blamed.Err // The user has written no such setting.
	}
	return t, err
}

// lookAtUnread advises from the catalog alone, which saves the user a second round. Where the catalog
// is closed too, the script says that one is needed.
func (v *surveyor) lookAtUnread(ctx context.Context, target table.Target) {
	err := v.ask(ctx, surveyPatience, func(ctx context.Context) error {
		declaration, err := v.conn.Declaration(ctx, target.Listed)
		if err != nil {
			return err
		}
		shape, err := v.conn.Shape(ctx, target.Listed)
		if err != nil {
			return err
		}
		found := table.Unread(declaration, shape)
		method, err := table.Choose(v.Connector, target, found, settings.Method{})
		if err != nil {
			return err
		}
		return v.advise(ctx, target, found, method)
	})
	v.script.incomplete = v.script.incomplete || err != nil
}

// advise adds what would help a table to the script.
func (v *surveyor) advise(ctx context.Context, target table.Target, found table.Found, method settings.Method) error {
	if method.Keyless {
		v.script.keyless = append(v.script.keyless, target.Name)
		return nil
	}
	if column := found.WantedIndex(); column != "" {
		statements, err := v.conn.CreateIndex(ctx, target.Listed, column)
		if err != nil {
			return err
		}
		v.script.addIndex(method, statements)
	}
	if method.Mode != settings.ByID {
		return nil
	}
	ids, err := v.conn.Numbering(ctx, dialect.IDColumn{From: target.From, Table: target.Listed, Name: method.ID, Automatic: true})
	if ids.Grant != nil {
		v.script.counters = append(v.script.counters, ids.Grant.String())
	}
	return err
}
