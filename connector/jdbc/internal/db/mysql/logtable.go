package mysql

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/tidemark/tidemark/connector/jdbc/internal/db/mysql/binlog"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
	"github.com/tidemark/tidemark/connector/jdbc/internal/sqltext"
)

// loggedTable is what the catalog says of a table whose rows are to be named.
type loggedTable struct {
	dialect.LogTable
	// unknown is set if the catalog could not be read, so that asking again may help.
	unknown bool
	width   int
	key     []keyColumn
	// cascades holds the changes of other tables that change this one's rows. The log lacks those.
	cascades []cascade
}

type keyColumn struct {
	place    int
	spelling binlog.Spelling
}

// cascade is an ancestor's deleting a row, if onDelete is set, or changing one of some columns.
type cascade struct {
	ancestor dialect.Table
	onDelete bool
	places   []int
}

// definition is a table as the server shows it.
type definition struct {
	sql     string
	columns []map[string]string
}

func (d definition) place(column string) int {
	return slices.IndexFunc(d.columns, func(c map[string]string) bool { return strings.EqualFold(c["Field"], column) })
}

// define waits for a statement that is changing the table, which the log may have sent before it has committed.
func (s *logServer) define(ctx context.Context, t dialect.Table) (d definition, err error) {
	name := s.db.Syntax().Table(t)
	records, err := s.ask(ctx, "SHOW CREATE TABLE "+name)
	if len(records) == 0 {
		return d, err
	}
	d.sql = records[0]["Create Table"]
	d.columns, err = s.ask(ctx, "SHOW FULL COLUMNS FROM "+name)
	return d, err
}

var (
	nextID = regexp.MustCompile(` AUTO_INCREMENT=\d+`)
	// The other engines show rows that lie in other tables, or on other servers.
	ownRows = regexp.MustCompile(`(?m)^\) ENGINE=(?:InnoDB|MyISAM|Aria|ROCKSDB)\b`)
	// versions is MariaDB's table whose deletions are logged as updates.
	versions = regexp.MustCompile(`(?m)^\).* WITH SYSTEM VERSIONING`)
)

// describe fails only if the server cannot be asked.
func (s *logServer) describe(ctx context.Context, t dialect.Table) (loggedTable, error) {
	described, err := s.lookAt(ctx, t)
	if _, answered := errors.AsType[serverError](err); !answered {
		return described, err
	}
	why := fmt.Sprintf("its definition, or that of a table whose changes cascade to it, cannot be read: %v", err)
	if errors.Is(err, dialect.ErrDenied) {
		why += "; that needs SELECT on the whole table"
	}
	return loggedTable{LogTable: dialect.LogTable{Unfit: why}, unknown: true}, nil
}

func (s *logServer) lookAt(ctx context.Context, t dialect.Table) (described loggedTable, err error) {
	d, err := s.define(ctx, t)
	if err != nil {
		return described, err
	}
	limited, cancel := context.WithTimeout(ctx, logCall)
	defer cancel()
	shape, err := s.Shape(limited, t)
	if err != nil {
		return described, err
	}
	described.Key, described.width = shape.PrimaryKey, len(d.columns)
	described.Signature = xxh3.HashString(nextID.ReplaceAllString(d.sql, ""))
	switch {
	case len(shape.PrimaryKey) == 0:
		described.Unfit = "it has no key"
	case !ownRows.MatchString(d.sql):
		described.Unfit = "its storage engine may add or remove rows without logging them"
	case versions.MatchString(d.sql):
		described.Unfit = "it is system-versioned, so the log does not show its deletions as such"
	case strings.Contains(d.sql, "/* mariadb-5.3 */"):
		described.Unfit = "it has a time column of an old format; rebuild it with ALTER TABLE ... FORCE"
	default:
		described.key, described.Unfit = s.spellKey(d, shape.PrimaryKey)
	}
	if described.Unfit == "" {
		described.cascades, err = s.findCascades(ctx, t, d, map[dialect.Table]bool{t: true})
	}
	return described, err
}

func (s *logServer) spellKey(d definition, names []string) (key []keyColumn, unfit string) {
	for _, name := range names {
		place := d.place(name)
		if place < 0 {
			return nil, "its key is being changed" // The statement that does so has it described again.
		}
		declared, collation := d.columns[place]["Type"], d.columns[place]["Collation"]
		spelling, ok := binlog.SpellingOf(declared, collation)
		if !ok || s.padsText && strings.HasPrefix(declared, "char") {
			return nil, fmt.Sprintf("the log cannot identify rows by key column %s, which is %s", name, strings.TrimSpace(declared+" "+collation))
		}
		key = append(key, keyColumn{place, spelling})
	}
	return key, ""
}

const (
	quotedName  = "`(?:[^`]|``)*`"
	quotedNames = quotedName + "(?:, ?" + quotedName + ")*"
)

var (
	foreignKey = regexp.MustCompile(`(?m)^  CONSTRAINT ` + quotedName + ` FOREIGN KEY \(` + quotedNames + `\) ` +
		`REFERENCES (` + quotedName + `(?:\.` + quotedName + `)?) \((` + quotedNames + `)\)(.*)$`)
	onDelete = regexp.MustCompile(`ON DELETE (?:CASCADE|SET)`)
	onUpdate = regexp.MustCompile(`ON UPDATE (?:CASCADE|SET)`)
)

// findCascades goes up through the foreign keys that act. An ancestor's own unlogged changes cascade too.
func (s *logServer) findCascades(ctx context.Context, t dialect.Table, d definition, seen map[dialect.Table]bool) (cascades []cascade, err error) {
	for _, m := range foreignKey.FindAllStringSubmatch(d.sql, -1) {
		c, actsOnUpdate := cascade{onDelete: onDelete.MatchString(m[3])}, onUpdate.MatchString(m[3])
		if !c.onDelete && !actsOnUpdate {
			continue
		}
		names, err := sqltext.Names(m[1]+","+m[2], s.db.Syntax())
		if err != nil {
			return nil, err
		}
		qualified := append([]string{t.Namespace}, names[0]...)
		c.ancestor = dialect.Table{Namespace: qualified[len(qualified)-2], Name: qualified[len(qualified)-1]}
		parent, err := s.define(ctx, c.ancestor)
		if err != nil {
			return nil, err
		}
		for _, column := range names[1:] {
			if place := parent.place(column[0]); actsOnUpdate && place >= 0 {
				c.places = append(c.places, place)
			}
		}
		cascades = append(cascades, c)
		if seen[c.ancestor] {
			continue
		}
		seen[c.ancestor] = true
		further, err := s.findCascades(ctx, c.ancestor, parent, seen)
		if err != nil {
			return nil, err
		}
		cascades = append(cascades, further...)
	}
	return cascades, nil
}
