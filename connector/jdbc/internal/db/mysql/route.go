package mysql

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dial"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

const beginReading = "START TRANSACTION READ ONLY"

// greetingBytes is enough of the server's first packet to hold its version and the connection's id.
const greetingBytes = 256

// greetedAs returns the connection's id in the server's first packet, which the driver skips. A proxy
// that can route statements sends that packet itself, so its id is not the server's CONNECTION_ID().
func greetedAs(greeting []byte) uint32 {
	const headerAndProtocol = 5
	_, afterVersion, _ := bytes.Cut(greeting[min(headerAndProtocol, len(greeting)):], []byte{0})
	if len(afterVersion) < 4 {
		return 0
	}
	return binary.LittleEndian.Uint32(afterVersion)
}

var _ dialect.Routed = (*conn)(nil)

func (c *conn) Unpin() {
	if c.proxied {
		c.server = ""
	}
}

// begin starts a transaction on the connection's server. A proxy may choose a server for each statement,
// but keeps a transaction on one.
func (c *conn) begin(ctx context.Context, statement string) error {
	for tries := 1; ; tries++ {
		if _, _, err := c.send(ctx, statement); err != nil || !c.proxied {
			return err
		}
		_, table, err := c.send(ctx, "SELECT "+identity)
		reached, err := dial.FirstRow(table, err)
		if err != nil {
			return err
		}
		c.server = cmp.Or(c.server, reached[0])
		if reached[0] == c.server {
			return nil
		}
		if err := c.commit(ctx); err != nil {
			return err
		}
		if err := dial.AwaitRoute(ctx, tries); err != nil {
			return err
		}
	}
}

func (c *conn) commit(ctx context.Context) error {
	_, _, err := c.send(ctx, "COMMIT")
	return err
}

// transact runs one statement of our own in a transaction on the connection's server.
func (c *conn) transact(ctx context.Context, begin, sql string) (names []string, table [][]string, err error) {
	if err := c.begin(ctx, begin); err != nil {
		return nil, nil, err
	}
	names, table, err = c.send(ctx, sql)
	// The caller may go on after a refusal, so that transaction is ended too.
	if errCommit := c.commit(ctx); err == nil && errCommit != nil {
		return nil, nil, errCommit
	}
	return names, table, err
}
