package bridge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/db/bridge/jvm"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dial"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/sqltext"
)

// noDriver is retriable, since a jar can be added to a running worker. trouble says why one could not be loaded.
func (db *database) noDriver(trouble string) error {
	where := "put it in a folder, and name that in the worker's " + driversKey
	if places := db.bridge.places; len(places) > 0 {
		where = "put it in or below " + strings.Join(places, " or ") + ", or name its folder in the worker's " + driversKey
	}
	message := fmt.Sprintf("no JDBC driver for %s accepts the URL; check its form, or get %s and %s (as a variable, CONNECT_JDBC_DRIVERS)", db.vendor.name, db.vendor.jar, where)
	if trouble != "" {
		message += ". A driver could not be loaded: " + db.tidy(trouble)
	}
	return connector.Retriable(errors.New(message))
}

// tidy makes a driver's text fit to show, on one line.
func (db *database) tidy(text string) string {
	return fmt.Sprintf("%.600s", strings.Join(strings.Fields(db.redact(text)), " "))
}

func (db *database) describe(f *jvm.Fault) error {
	if f.State == "" {
		return errors.New(db.tidy(f.Message))
	}
	return fmt.Errorf("%s (SQLSTATE %s, error %d)", db.tidy(f.Message), f.State, f.Code)
}

// explainLogin has every failure to connect retried. Drivers do not say alike whether a database is missing or is starting.
func (db *database) explainLogin(ctx context.Context, err error) error {
	f, isFault := errors.AsType[*jvm.Fault](err)
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("cannot connect to %s: %w", db.address, dial.Ended(ctx))
	case !isFault:
		return err
	case f.Kind == jvm.NoDriver:
		return db.noDriver(f.Message)
	}
	err = db.describe(f)
	// Derby has one state for every refusal.
	byWords := f.State == "08004" && strings.Contains(f.Message, "authentication")
	if strings.HasPrefix(f.State, "28") || slices.Contains(db.vendor.codes.login, f.Code) || byWords {
		err = fmt.Errorf("%w: %w", dialect.ErrLogin, err)
	}
	return connector.Retriable(fmt.Errorf("cannot connect to %s: %w", db.address, err))
}

// explain takes the error of a call on a connection, or nil. What is not known to be a mistake is retried.
func (db *database) explain(ctx context.Context, err error) error {
	f, isFault := errors.AsType[*jvm.Fault](err)
	switch {
	case err != nil && ctx.Err() != nil:
		return dial.Ended(ctx)
	case !isFault:
		return err
	}
	err = db.describe(f)
	is := func(codes []int, states string) bool {
		return slices.Contains(codes, f.Code) || slices.Contains(strings.Fields(states), f.State)
	}
	switch codes := db.vendor.codes; {
	case is(codes.noTable, "42S02 42S03 42S04 42P01 42V01 42704 42X05 42Y07 3F000"):
		return dialect.Mark(err, dialect.ErrNoTable)
	case is(codes.noColumn, "42S22 42703 42X04"):
		return dialect.Mark(err, dialect.ErrNoColumn)
	case is(codes.denied, "42500 42501 42502"):
		return dialect.Mark(err, dialect.ErrDenied)
	case is(codes.passing, ""), f.Kind == jvm.Passing:
		return connector.Retriable(err)
	case f.Kind == jvm.Unsupported:
		return dialect.Mark(fmt.Errorf("the driver or the database does not support what was asked: %w", err), errors.ErrUnsupported)
	case is(codes.lasting, ""), f.Kind == jvm.Lasting, isMistake(f.State):
		return err
	}
	return connector.Retriable(err)
}

// isMistake reports whether a state's class is that of bad SQL, bad data, or a write that was refused.
// The last is ODBC's for bad SQL.
func isMistake(state string) bool {
	return len(state) == 5 && slices.Contains(strings.Fields("07 0A 21 22 23 25 2F 39 42 37"), state[:2])
}

// blameAbsence marks a statement's error with ErrNoTable if the catalog no longer lists its table. An unknown
// driver may not say so itself, or give one error for that and for a missing right.
func (c *conn) blameAbsence(ctx context.Context, s statement, err error) error {
	isExplained := errors.Is(err, dialect.ErrNoTable) || errors.Is(err, dialect.ErrNoColumn) || len(c.db.vendor.codes.noTable) > 0
	if err == nil || isExplained || ctx.Err() != nil {
		return err
	}
	parts := sqltext.Source(s.written, c.db.syntax)
	if len(parts) == 0 || len(parts) > tableAt+1 {
		return err
	}
	row := append(make([]string, tableAt+1-len(parts)), parts...)
	if listed, unknown := c.about(ctx, c.db.table(row), "tables", len(row), true); unknown != nil || len(listed) > 0 {
		return err
	}
	absent := dialect.Mark(errors.New(err.Error()), dialect.ErrNoTable)
	if errors.Is(err, dialect.ErrDenied) {
		return dialect.Mark(absent, dialect.ErrDenied)
	}
	return absent
}
