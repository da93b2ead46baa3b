package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dial"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// The SQLSTATEs that we tell apart.
const (
	protocolViolation    = "08P01"
	readOnlyTransaction  = "25006"
	invalidAuthorization = "28000"
	invalidPassword      = "28P01"
	unknownDatabase      = "3D000"
	unknownSchema        = "3F000"
	noPrivilege          = "42501"
	undefinedColumn      = "42703"
	queryCanceled        = "57014"
	unknownTable         = "42P01"
)

func codeOf(err error) string {
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return answer.Code
	}
	return ""
}

// passing reports whether waiting may cure an SQLSTATE.
func passing(code string) bool {
	prefixes := []string{
		"08", "HV00N", // a lost connection, ours or that of a foreign table
		"40", "72000", // a rollback, a conflict with recovery, or a snapshot that is too old
		"53", "58", "HV001", // a lack of resources, or a failed disk
		"57", "25P03", "25P04", // a shutdown, a cancelled statement or a time-out
		"55P03", "55006", // a lock
		"55000", // a database that is closed to connections, or a materialized view that awaits its refresh
		"F0000", // a configuration file that is being edited
		"XX000", // a catalog entry that DDL removed under the statement, or a pooler's own fault
	}
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(code, prefix) })
}

// lacksRelation reports whether the server found no table, view, schema or database of some name.
func lacksRelation(answer *pgconn.PgError) bool {
	if answer.Code == unknownTable {
		// The same code answers a column that is qualified by a name which the query does not define.
		return answer.Routine != "errorMissingRTE"
	}
	return answer.Code == unknownSchema || answer.Code == unknownDatabase
}

// explain turns a driver's error into one for the user, and decides whether it may pass.
func explain(ctx context.Context, err error) error {
	answer, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || ctx.Err() != nil {
		if fault := dial.Fault(ctx, err); fault != nil {
			return fault
		}
		return connector.Retriable(fmt.Errorf("the connection failed: %w", err))
	}
	err = fmt.Errorf("%s (SQLSTATE %s)", answer.Message, answer.Code)
	if answer.Hint != "" {
		err = fmt.Errorf("%w. %s", err, answer.Hint)
	}
	switch {
	case answer.Code == queryCanceled && strings.Contains(answer.Message, "timeout"):
		return connector.Retriable(fmt.Errorf("%w; if the statement needs longer, add an index on the cursor, "+
			"or raise the limit with ALTER ROLE ... SET statement_timeout", err))
	case passing(answer.Code):
		return connector.Retriable(err)
	case lacksRelation(answer):
		return dialect.Mark(err, dialect.ErrNoTable)
	case answer.Code == undefinedColumn:
		return dialect.Mark(err, dialect.ErrNoColumn)
	case answer.Code == noPrivilege:
		return dialect.Mark(err, dialect.ErrDenied)
	case answer.Code == readOnlyTransaction:
		return fmt.Errorf("a query cannot write or lock rows: %w", err)
	}
	return err
}

// lacksTLS reports whether the server declined TLS. The driver has no error value for that.
func lacksTLS(err error) bool { return strings.Contains(err.Error(), "server refused TLS connection") }

func explainLogin(ctx context.Context, err error) error {
	text := err.Error()
	// PgBouncer has one code for all that it refuses.
	switch code := codeOf(err); {
	case code == protocolViolation && strings.Contains(text, "no such database"):
		return dialect.Mark(fmt.Errorf("unknown database: %s", explain(ctx, err).Error()), dialect.ErrNoTable)
	case code == protocolViolation && strings.Contains(text, "unsupported startup parameter"):
		return fmt.Errorf("%s; remove it from the URL, and use ALTER ROLE ... SET", explain(ctx, err).Error())
	case code == invalidPassword, code == protocolViolation && strings.Contains(text, "authentication failed"):
		return connector.Retriable(fmt.Errorf("%w: wrong user or password: %w", dialect.ErrLogin, explain(ctx, err)))
	case code == invalidAuthorization:
		return connector.Retriable(fmt.Errorf("%w: %w", dialect.ErrLogin, explain(ctx, err)))
	case code == noPrivilege:
		// Revoking CONNECT is a usual way to keep clients out during maintenance.
		return connector.Retriable(explain(ctx, err))
	case code == unknownDatabase:
		return fmt.Errorf("unknown database: %w", explain(ctx, err))
	case code != "":
	case lacksTLS(err):
		return errors.New("TLS is required by the URL, but the server does not offer it")
	case strings.Contains(text, "channel binding"):
		return errors.New("channelBinding=require needs TLS and a SCRAM login, which the server did not offer")
	case strings.Contains(text, "require_auth"):
		return errors.New("the server asked for a login method that requireAuth does not allow")
	case strings.Contains(text, "GSS"):
		return errors.New("the server asked for a Kerberos login, which is not supported")
	}
	return explain(ctx, err)
}
