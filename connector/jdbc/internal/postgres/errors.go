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
	readOnlyTransaction  = "25006"
	invalidAuthorization = "28000"
	invalidPassword      = "28P01"
	unknownDatabase      = "3D000"
)

func codeOf(err error) string {
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return answer.Code
	}
	return ""
}

// passing reports whether waiting may cure an SQLSTATE: a lost connection, a rollback or a conflict
// with recovery, a lack of resources, a shutdown or time-out, a failed disk, a lock.
func passing(code string) bool {
	return slices.ContainsFunc([]string{"08", "40", "53", "57", "58", "55P03", "55006", "25P03", "25P04", "72000"},
		func(prefix string) bool { return strings.HasPrefix(code, prefix) })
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
	case passing(answer.Code):
		return connector.Retriable(err)
	case answer.Code == readOnlyTransaction:
		return fmt.Errorf("a query cannot write or lock rows: %w", err)
	}
	return err
}

// lacksTLS reports whether the server declined TLS. The driver has no error value for that.
func lacksTLS(err error) bool { return strings.Contains(err.Error(), "server refused TLS connection") }

func explainLogin(ctx context.Context, err error) error {
	text := err.Error()
	switch code := codeOf(err); {
	case code == invalidPassword:
		return connector.Retriable(fmt.Errorf("%w: wrong user or password: %w", dialect.ErrLogin, explain(ctx, err)))
	case code == invalidAuthorization:
		return connector.Retriable(fmt.Errorf("%w: %w", dialect.ErrLogin, explain(ctx, err)))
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
