package jdbc

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/config"
	"github.com/tidemark/tidemark/connector"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/poll"
	"github.com/tidemark/tidemark/connector/jdbc/internal/query"
	"github.com/tidemark/tidemark/connector/jdbc/internal/settings"
	"github.com/tidemark/tidemark/connector/jdbc/internal/sqltext"
	"github.com/tidemark/tidemark/connector/jdbc/internal/table"
	"github.com/tidemark/tidemark/internal/java/jdbcoffset"
	"github.com/tidemark/tidemark/internal/outlet"
)

var _ outlet.MoveJudge = (*source)(nil)

// JudgeMove implements outlet.MoveJudge.
func (s *source) JudgeMove(ctx context.Context, raw map[string]string, stored func(connector.Partition) json.RawMessage) (found outlet.Obstacles, _ config.Problems) {
	c, _ := s.worker.Parse(raw) // The inspection reports these problems.
	found.Java, found.Differences = c.Java.Lacks, c.Java.Differences
	problems := s.inspect(ctx, raw, func(c *query.Conn) error {
		if c.Table.Settings.Mode == settings.Bulk {
			return nil
		}
		beyond, err := offsetBeyond(ctx, c, table.StoredOffset(c.Table.Partitions, stored))
		if err != nil {
			return err
		}
		found.Beyond = append(found.Beyond, beyond...)
		if err = tryAsJava(ctx, c); errors.Is(err, errNotForJava) {
			found.Java = append(found.Java, fmt.Sprintf("%s: %v", c.Table.Name, err))
			return errTried
		}
		return err
	})
	found.Java = append(found.Java, unlistedByJava(ctx, c)...)
	return found, slices.DeleteFunc(problems, func(p config.Problem) bool { return strings.HasPrefix(p.Message, errTried.Error()) })
}

var (
	errNotForJava = errors.New("the Java connector could not poll it")
	// errTried has the inspection replace a connection on which a statement may have failed.
	errTried = errors.New("a statement has been tried")
)

// unlistedByJava names the partitioned tables that only we find. The inspection has reported a database that fails.
func unlistedByJava(ctx context.Context, c *settings.Connector) (obstacles []string) {
	if c.Database == nil || len(c.Tables.Whitelist) == 0 {
		return nil
	}
	conn, err := c.Database.Connect(ctx)
	if err != nil {
		return nil
	}
	defer conn.Close()
	listed, _ := conn.Tables(ctx, c.Tables.Scope)
	partitioned, _ := catalog{c}.partitionedByName(ctx, conn, listed)
	for _, t := range partitioned {
		obstacles = append(obstacles, fmt.Sprintf("%s: Java does not find it unless table.types has PARTITIONED TABLE", t))
	}
	return obstacles
}

// offsetBeyond says so if rows that are yet to come may lie below an offset.
func offsetBeyond(ctx context.Context, c *query.Conn, stored json.RawMessage) ([]string, error) {
	if stored == nil {
		return nil, nil
	}
	t := c.Table
	o, err := jdbcoffset.Decode(stored)
	if err != nil {
		return nil, err
	}
	all := poll.Span{Above: poll.Lowest, Through: poll.Highest}
	if t.Settings.Mode.UsesTime() {
		const widestZoneGap = 26 * time.Hour // A row that is dated later says nothing of what has been polled.
		all.Through = t.Cursor.OnAxis(time.Now().Add(widestZoneGap).UnixMicro())
	}
	highest, err := c.Highest(ctx, all)
	if err != nil {
		return nil, err
	}
	reached, err := highestEver(ctx, c, highest)
	cursor := t.Cursor.Start(o).Cursor.Major
	if err != nil || cursor <= max(reached, t.Cursor.Initial().Cursor.Major) {
		return nil, err
	}
	return []string{fmt.Sprintf("%s: the offset, %s, is beyond the table's highest value, %s, so rows up to the offset would not be sent; "+
		"that does no harm if the newest rows have only been deleted",
		t.Name, t.Cursor.Show(cursor), cmp.Or(t.Cursor.Show(highest), "of which it has none"))}, nil
}

// highestEver allows for the newest rows having been deleted, as an outbox's are.
func highestEver(ctx context.Context, c *query.Conn, highest int64) (int64, error) {
	s := c.Table.Settings
	if s.Mode == settings.ByID {
		numbering, err := c.IDs.Look(ctx)
		if numbering.Counter != "" {
			highest = max(highest, numbering.Last)
		}
		return highest, err
	}
	now, err := c.Clock.Now(ctx)
	if highest == poll.Lowest || s.Cursor.StartsNow {
		return now, err
	}
	const belowAnyZoneGap = 14 * time.Minute
	return max(highest, min(highest+belowAnyZoneGap.Microseconds(), now)), err
}

// tryAsJava has the database plan a poll's statement as Java writes it: the cursor's columns as they were
// configured, straight after the query.
func tryAsJava(ctx context.Context, c *query.Conn) error {
	t := c.Table
	s, syntax := t.Settings, t.Settings.Database.Syntax()
	for _, name := range t.Cursor.Times {
		if column := t.Column(name); column.Kind != dialect.Timestamp && !syntax.Typeless {
			return fmt.Errorf("%w, since column %s is %s", errNotForJava, name, column.TypeName)
		}
	}
	statement := dialect.Select{From: t.From, Verbatim: s.Query.Written}
	if s.Query.Given() {
		statement.From = ""
	}
	for _, name := range s.CursorNames(t.Listed, t.Cursor.ID) {
		if !s.Tables.Unquoted {
			name = syntax.Name(name)
		}
		statement.Where, statement.OrderBy = append(statement.Where, name+" IS NOT NULL"), append(statement.OrderBy, name)
	}
	sql := s.Database.Render(statement)
	if guarded, err := sqltext.Guard(sql, syntax); err != nil || guarded.SQL != sql {
		return fmt.Errorf("%w, since it adds its condition after the query's closing semicolon or comment; remove that", errNotForJava)
	}
	_, err := c.Columns(ctx, statement)
	if err == nil || connector.IsRetriable(err) || ctx.Err() != nil {
		return err
	}
	return fmt.Errorf("%w, since it adds WHERE and ORDER BY with the cursor's columns exactly as they are configured; "+
		"write their names exactly as the query returns them, and write a query that has such clauses as SELECT * FROM (...) q. The database said: %s", errNotForJava, err.Error())
}
