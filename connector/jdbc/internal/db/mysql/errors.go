package mysql

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dial"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// The server errors that we tell apart.
const (
	errSortMemory        = 1038
	errDatabaseDenied    = 1044
	errLoginDenied       = 1045
	errUnknownDatabase   = 1049
	errUnknownColumn     = 1054
	errSyntax            = 1064
	errUnknownTable      = 1109
	errTableDenied       = 1142
	errColumnDenied      = 1143
	errNoSuchTable       = 1146
	errRightNeeded       = 1227
	errUnsupported       = 1235
	errTooManyStatements = 1461
	errInvalidView       = 1356
	errNoDefiner         = 1449
	errNoPlugin          = 1524
	errMariaDBTimeLimit  = 1969
	errTimeLimit         = 3024
	errRoutineDenied     = 1370
	errReadOnly          = 1792
	errNotInEngine       = 1932
	errNotConvertible    = 3854
	errTLSNeeded         = 3159
)

const needsLonger = "if the statement needs longer, add an index on the cursor, or add"

// serverError is the server's answer to a statement.
type serverError struct{ *mysql.MySQLError }

func (e serverError) Error() string { return fmt.Sprintf("%s (error %d)", e.Message, e.Number) }

func isServerError(err error, numbers ...uint16) bool {
	e, ok := errors.AsType[serverError](err)
	return ok && slices.Contains(numbers, e.Number)
}

// passing reports whether waiting may cure the error.
func (e serverError) passing() bool {
	switch e.Number {
	case 1021, 1037, errSortMemory, 1041, 1114, 1135, 1206, 3170, // out of disk, memory or threads
		3, 1004, 1016, 1026, 1030, 1637, 4081, // a file that cannot be opened or written, or an engine at its limit
		1040, 1129, 1203, 1226, errTooManyStatements, // too many connections, failures or statements
		1028, 1053, 1317, 1927, 3032, 3169, 4031, // shut down, killed or offline
		1015, 1020, 1205, 1213, 1689, 3572, // locks
		1412, 1615, 1684, 1812, 1814, // a table is being altered, or its tablespace imported
		144, 145, 1194, 1195, // a table awaits its repair
		1047, 1290, 1297, // a cluster node that is not ready
		1429, 2002, 2003, 2006, 2013, 9001, 9002, 9006: // a proxy or a federated table has lost its server
		return true
	}
	class := string(e.SQLState[:2])
	return class == "08" || class == "40"
}

// explain turns a driver's error into one for the user, and decides whether it may pass.
func (c *conn) explain(ctx context.Context, err error) error {
	if answer, ok := errors.AsType[*mysql.MySQLError](err); ok {
		c.running = false
		switch e := (serverError{answer}); {
		case e.Number == errTimeLimit:
			return connector.Retriable(fmt.Errorf("%w; %s sessionVariables=max_execution_time=0 to the URL", e, needsLonger))
		case e.Number == errMariaDBTimeLimit:
			return connector.Retriable(fmt.Errorf("%w; %s sessionVariables=max_statement_time=0 to the URL", e, needsLonger))
		case e.passing():
			return connector.Retriable(e)
		case isServerError(e, errNoSuchTable, errUnknownDatabase, errNotInEngine, errInvalidView):
			return dialect.Mark(e, dialect.ErrNoTable) // A view is invalid while one of its tables is missing.
		case e.Number == errUnknownColumn:
			return dialect.Mark(e, dialect.ErrNoColumn)
		case isServerError(e, errDatabaseDenied, errTableDenied, errColumnDenied, errRoutineDenied, errRightNeeded, errNoDefiner):
			return dialect.Mark(e, dialect.ErrDenied)
		case e.Number == errReadOnly:
			return fmt.Errorf("a query cannot write or lock rows: %w", e)
		default:
			return e
		}
	}
	if errors.Is(err, mysql.ErrPktTooLarge) {
		return errors.New("the statement is too long to be sent to the server; shorten the query")
	}
	broken := errors.Is(err, mysql.ErrInvalidConn) || errors.Is(err, driver.ErrBadConn)
	if logged := c.cause.first.Load(); logged != nil {
		err, broken = errors.Join(*logged, err), true
	}
	if fault := dial.Fault(ctx, err); fault != nil {
		return fault
	}
	if broken || errors.Is(err, mysql.ErrPktSync) || errors.Is(err, mysql.ErrMalformPkt) {
		return connector.Retriable(errors.New("the connection was lost, or what answers is not a MySQL server"))
	}
	return err
}

func (c *conn) explainLogin(ctx context.Context, err error) error {
	switch {
	case errors.Is(err, mysql.ErrNoTLS):
		return errors.New("TLS is required by the URL, but the server does not offer it")
	case errors.Is(err, mysql.ErrCleartextPassword):
		return errors.New("the account's login method sends the password itself; set sslMode to REQUIRED or stronger")
	case errors.Is(err, mysql.ErrOldPassword):
		return errors.New("the account has a password in the format used before MySQL 4.1; set the password again")
	case strings.Contains(err.Error(), "failed to encrypt password"):
		return errors.New("the login needs the server's RSA key; use TLS, or set serverRSAPublicKeyFile or allowPublicKeyRetrieval=true")
	}
	err = c.explain(ctx, err)
	const hostDenied, socketDenied, expired, mustChange, locked, blocked, lockedInMariaDB = 1130, 1698, 1862, 1820, 3118, 3955, 4151
	switch {
	case isServerError(err, errLoginDenied, socketDenied):
		return connector.Retriable(fmt.Errorf("%w: wrong user or password, or the account demands TLS: %w", dialect.ErrLogin, err))
	case isServerError(err, errNoPlugin): // MySQL 8.4 gives an unknown user a login method at random.
		return connector.Retriable(fmt.Errorf("%w: the user does not exist, or its login method is turned off: %w", dialect.ErrLogin, err))
	case isServerError(err, hostDenied, expired, mustChange, locked, blocked, lockedInMariaDB):
		return connector.Retriable(fmt.Errorf("%w: %w", dialect.ErrLogin, err))
	case isServerError(err, errUnknownDatabase, errDatabaseDenied):
		return fmt.Errorf("unknown database %q, or the account has no rights in it: %w", c.db.name, err)
	case isServerError(err, errTLSNeeded):
		return fmt.Errorf("the server demands TLS; set sslMode: %w", err)
	}
	return err
}
