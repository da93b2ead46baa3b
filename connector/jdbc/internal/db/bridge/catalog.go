package bridge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/db/bridge/jvm"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// Each of JDBC's listings begins with these columns.
const catalogAt, schemaAt, tableAt = 0, 1, 2

// baseTable is the standard's name for a TABLE, which some drivers keep.
const baseTable = "BASE TABLE"

func (c *conn) list(ctx context.Context, width int, l jvm.Listing) ([][]string, error) {
	return c.texts(ctx, width, func() ([]jvm.Column, error) { return c.session.List(ctx, l) })
}

func (c *conn) Tables(ctx context.Context, scope dialect.Scope) (tables []dialect.Table, err error) {
	const typeAt = 3
	listing := jvm.Listing{Of: "tables", Catalog: scope.Catalog, Schema: scope.Schema, Table: "%", Types: scope.Types}
	if slices.Contains(scope.Types, "TABLE") {
		listing.Types = append(slices.Clone(scope.Types), baseTable)
	}
	if scope.Own && scope.Catalog == nil && c.session.Catalog != "" {
		listing.Catalog = &c.session.Catalog
	}
	listed, err := c.list(ctx, typeAt+1, listing)
	if err != nil {
		return nil, err
	}
	listed = slices.DeleteFunc(listed, func(row []string) bool {
		kind := strings.ToUpper(strings.TrimSpace(row[typeAt]))
		isCatalog := kind == baseTable && strings.EqualFold(row[schemaAt], "INFORMATION_SCHEMA") // H2 calls those tables too.
		return isCatalog || !slices.Contains(listing.Types, kind)
	})
	synonyms, err := c.synonyms(ctx, scope)
	for _, row := range slices.Concat(listed, synonyms) {
		t := c.db.table(row)
		isAskedFor := scope.Schema != nil || !c.session.HasSchemas && scope.Catalog != nil
		if !scope.Own || isAskedFor || !c.db.system.MatchString(t.Namespace) {
			tables = append(tables, t)
		}
	}
	return tables, err
}

// synonyms returns those in scope, if the driver does not list them.
func (c *conn) synonyms(ctx context.Context, scope dialect.Scope) ([][]string, error) {
	elsewhere := scope.Catalog != nil && !strings.EqualFold(*scope.Catalog, c.session.Catalog)
	if c.db.vendor.synonyms == "" || !slices.Contains(scope.Types, "SYNONYM") || elsewhere {
		return nil, nil
	}
	pattern := "%"
	if scope.Schema != nil {
		pattern = *scope.Schema
	}
	return c.fetch(ctx, tableAt+1, c.db.vendor.synonyms, pattern)
}

// table names a table as Java's offsets do: by whichever of its catalog and schema the driver gives.
func (p profile) table(row []string) dialect.Table {
	t := dialect.Table{Namespace: row[schemaAt], Name: row[tableAt]}
	switch {
	case t.Namespace == "":
		t.Namespace = row[catalogAt]
	case p.syntax.OuterCatalogs:
		t.Outer = row[catalogAt]
	default:
		t.Catalog = row[catalogAt]
	}
	return t
}

// about returns a listing's rows for one table. patterned is set if the listing takes names for patterns.
func (c *conn) about(ctx context.Context, t dialect.Table, of string, width int, patterned bool) ([][]string, error) {
	catalog, schema := t.Outer, t.Namespace
	if !c.session.HasSchemas {
		catalog, schema = t.Namespace, ""
	} else if schema == "" {
		schema = c.db.defaultSchema
	}
	pattern := func(name string) string {
		if escape := c.session.Escape; patterned && escape != "" {
			// Not every driver reads a doubled escape. What a wildcard lets in is left out below.
			return strings.NewReplacer(escape, "_", "%", escape+"%", "_", escape+"_").Replace(name)
		}
		return name
	}
	listing := jvm.Listing{Of: of, Table: pattern(t.Name)}
	if catalog != "" {
		listing.Catalog = &catalog
	}
	if schema != "" {
		listing.Schema = new(pattern(schema))
	}
	listed, err := c.list(ctx, width, listing)
	return slices.DeleteFunc(listed, func(row []string) bool {
		return row[tableAt] != t.Name || schema != "" && row[schemaAt] != schema
	}), err
}

// tableColumn is a column as the catalog lists it.
type tableColumn struct {
	dialect.Declared
	notNull, automatic bool
}

func (c *conn) columnsOf(ctx context.Context, t dialect.Table) (columns []tableColumn, err error) {
	const nameAt, typeNameAt, sizeAt, digitsAt, nullableAt, automaticAt = 3, 5, 6, 8, 10, 22
	listed, err := c.about(ctx, t, "columns", automaticAt+1, true)
	for _, row := range listed {
		declared := dialect.Declared{Name: row[nameAt], Type: fmt.Sprintf("%s(%s,%s)", row[typeNameAt], row[sizeAt], row[digitsAt])}
		automatic := strings.EqualFold(strings.TrimSpace(row[automaticAt]), "YES") || strings.HasSuffix(row[typeNameAt], " identity")
		columns = append(columns, tableColumn{declared, row[nullableAt] == "0", automatic})
	}
	return columns, err
}

// selected returns the columns of SELECT *. The catalog may list more, and has none for a synonym.
func (c *conn) selected(ctx context.Context, t dialect.Table) (columns []dialect.Declared, err error) {
	s, err := c.prepare(c.db.Render(dialect.Select{From: c.db.syntax.Table(t), NoRows: true}))
	if err != nil {
		return nil, err
	}
	_, err = c.texts(ctx, 0, func() ([]jvm.Column, error) {
		described, err := c.session.Query(ctx, s.Statement)
		for _, d := range described {
			columns = append(columns, dialect.Declared{Name: d.Label, Type: fmt.Sprintf("%s(%d,%d)", d.TypeName, d.Precision, d.Scale)})
		}
		return described, err
	})
	return columns, c.blameAbsence(ctx, s, err)
}

func (c *conn) Declaration(ctx context.Context, t dialect.Table) (dialect.Declaration, error) {
	columns, refused := c.selected(ctx, t)
	if !errors.Is(refused, dialect.ErrDenied) {
		return dialect.Declaration{Columns: columns}, refused
	}
	// The account may have rights on single columns.
	listed, err := c.columnsOf(ctx, t)
	if err == nil && len(listed) == 0 {
		err = refused
	}
	d := dialect.Declaration{Partial: true}
	for _, column := range listed {
		d.Columns = append(d.Columns, column.Declared)
	}
	return d, err
}
