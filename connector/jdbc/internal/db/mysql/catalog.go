package mysql

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

func (c *conn) Tables(ctx context.Context, scope dialect.Scope) ([]dialect.Table, error) {
	sql := "SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE FROM information_schema.TABLES"
	switch {
	case scope.Catalog != nil && (*scope.Catalog != "" || !c.db.types.mariaDB):
		sql += " WHERE TABLE_SCHEMA = " + quote([]byte(*scope.Catalog))
	case scope.Catalog == nil && (c.db.currentOnly || scope.Own) && c.db.name != "":
		sql += " WHERE TABLE_SCHEMA = DATABASE()"
	}
	listed, err := c.fetch(ctx, sql)
	if err != nil {
		return nil, err
	}
	for _, r := range listed {
		r[2] = jdbcType(r[0], r[2])
	}
	slices.SortFunc(listed, func(a, b []string) int {
		return cmp.Or(cmp.Compare(a[2], b[2]), cmp.Compare(a[0], b[0]), cmp.Compare(a[1], b[1]))
	})
	var tables []dialect.Table
	for _, r := range listed {
		if slices.Contains(scope.Types, r[2]) {
			tables = append(tables, dialect.Table{Namespace: r[0], Name: r[1]})
		}
	}
	return tables, nil
}

func jdbcType(schema, tableType string) string {
	if tableType == "BASE TABLE" || tableType == "SYSTEM VERSIONED" {
		tableType = "TABLE"
	}
	system := slices.Contains([]string{"information_schema", "mysql", "performance_schema", "sys"}, strings.ToLower(schema))
	if system && !strings.HasPrefix(tableType, "SYSTEM ") {
		return "SYSTEM " + tableType
	}
	return tableType
}

func (c *conn) Shape(ctx context.Context, table dialect.Table) (dialect.Shape, error) {
	// Unlike information_schema, SHOW fails for a missing table, and matches names as a query does.
	name := c.db.Syntax().Table(table)
	columns, err := c.fetchRecords(ctx, "SHOW FULL COLUMNS FROM "+name)
	if err != nil {
		return dialect.Shape{}, err
	}
	parts, err := c.fetchRecords(ctx, "SHOW INDEX FROM "+name)
	if err != nil {
		return dialect.Shape{}, err
	}
	var shape dialect.Shape
	var names []string
	for _, column := range columns {
		name, extra := column["Field"], strings.ToLower(column["Extra"])
		names = append(names, name)
		counter := &shape.AutoIncrement
		if strings.Contains(extra, "invisible") {
			shape.Invisible.Columns, counter = append(shape.Invisible.Columns, name), &shape.Invisible.AutoIncrement
		}
		if strings.Contains(extra, "auto_increment") {
			*counter = name
		}
	}
	isInvisible := func(name string) bool { return slices.Contains(shape.Invisible.Columns, name) }
	// The server lists the primary key first, and each index's parts in order.
	for len(parts) > 0 {
		n := 1
		for n < len(parts) && parts[n]["Key_name"] == parts[0]["Key_name"] {
			n++
		}
		if key := keyColumns(parts[:n], names); slices.ContainsFunc(key, isInvisible) {
			shape.Invisible.Keys = append(shape.Invisible.Keys, key)
		} else if key != nil {
			shape.AddKey(key)
		}
		if leading := orderedColumns(parts[:n]); len(leading) > 0 {
			shape.Indexes = append(shape.Indexes, leading)
		}
		parts = parts[n:]
	}
	shape.LossySets = lossySets(columns)
	return shape, nil
}

// lossySets looks for text that may not come back from utf8mb4 as it was. cp932 has two codes for some characters,
// and even an ascii column can hold a byte that is none.
func lossySets(columns []map[string]string) map[string]string {
	sets := map[string]string{}
	for _, column := range columns {
		set, _, _ := strings.Cut(column["Collation"], "_")
		isExact := strings.HasPrefix(set, "utf") || slices.Contains([]string{"", "binary", "latin1", "ucs2"}, set)
		if !isExact {
			sets[column["Field"]] = set
		}
	}
	return sets
}

func (c *conn) Declaration(ctx context.Context, table dialect.Table) (d dialect.Declaration, err error) {
	name := c.db.Syntax().Table(table)
	columns, err := c.fetchRecords(ctx, "SHOW COLUMNS FROM "+name)
	if err != nil {
		return d, err
	}
	for _, column := range columns {
		extra := strings.ToLower(column["Extra"])
		if strings.Contains(extra, "invisible") {
			d.Invisible = append(d.Invisible, column["Field"])
			continue
		}
		d.Columns = append(d.Columns, dialect.Declared{Name: column["Field"], Type: column["Type"], Maintained: strings.Contains(extra, "on update")})
	}
	// The server lists only the columns that the account has a right to. Only its grants tell that there may be others.
	grants, err := c.fetchFirst(ctx, "SHOW GRANTS")
	if errors.Is(err, errUnavailable) {
		return d, nil
	}
	d.Partial = readsSomeColumns(grants, name, c.db.Syntax().Name(table.Namespace))
	return d, err
}

// readsSomeColumns reports whether an account has SELECT on single columns of a table, and not on all.
func readsSomeColumns(grants []map[string]string, table, database string) (some bool) {
	for _, record := range grants {
		for _, grant := range record {
			rights, on, _ := strings.Cut(grant, " ON ")
			on, _, _ = strings.Cut(on, " TO ")
			covers := on == table || on == "*.*" || strings.ReplaceAll(on, `\_`, "_") == database+".*"
			if covers && selectsAll.MatchString(rights) {
				return false
			}
			some = some || on == table && strings.Contains(rights, "SELECT (")
		}
	}
	return some
}

var selectsAll = regexp.MustCompile(`^GRANT (SELECT(,|$)|ALL PRIVILEGES)`)

// keyColumns returns an index's columns if they identify a row.
func keyColumns(index []map[string]string, readable []string) []string {
	var names []string
	for _, part := range index {
		if part["Non_unique"] != "0" || part["Null"] == "YES" || !slices.Contains(readable, part["Column_name"]) {
			return nil
		}
		names = append(names, part["Column_name"])
	}
	return names
}

// orderedColumns returns the leading columns by which an index can sort.
func orderedColumns(index []map[string]string) []string {
	var names []string
	for _, part := range index {
		usable := part["Index_type"] == "BTREE" && part["Visible"] != "NO" && part["Ignored"] != "YES"
		if !usable || part["Column_name"] == "" || part["Sub_part"] != "" || part["Collation"] != index[0]["Collation"] {
			break
		}
		names = append(names, part["Column_name"])
	}
	return names
}

// fetchRecords is fetch for a SHOW statement, whose columns differ between servers.
func (c *conn) fetchRecords(ctx context.Context, sql string) ([]map[string]string, error) {
	names, table, err := c.fetchNamed(ctx, sql)
	records := make([]map[string]string, len(table))
	for i, row := range table {
		records[i] = make(map[string]string, len(names))
		for j, name := range names {
			records[i][name] = row[j]
		}
	}
	return records, err
}

func (*conn) SelectVisibility(context.Context, string) (string, error) { return "", nil }
