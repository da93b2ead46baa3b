package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// jsonSchemaName is what sql.complex.types.enable calls a string of JSON.
const jsonSchemaName = "io.confluent.connect.jdbc.data.Json"

// types holds the settings that decide a column's kind.
type types struct{ complete, complex, hstoreAsJSON bool }

// scalar is a built-in type that Java reads.
type scalar struct {
	name string
	kind dialect.Kind
	how  decoder
}

// builtIn holds such types by their OIDs, which never change.
var builtIn = map[uint32]scalar{
	16:   {"bool", dialect.Boolean, decodeInteger},
	17:   {"bytea", dialect.Bytes, decodeBinary},
	18:   {"char", dialect.Text, decodeText},
	19:   {"name", dialect.Text, decodeText},
	20:   {"int8", dialect.Int64, decodeInteger},
	21:   {"int2", dialect.Int16, decodeInteger},
	23:   {"int4", dialect.Int32, decodeInteger},
	25:   {"text", dialect.Text, decodeText},
	26:   {"oid", dialect.Int64, decodeOID},
	114:  {"json", dialect.Text, decodeText},
	142:  {"xml", dialect.Text, decodeText},
	700:  {"float4", dialect.Float32, decodeFloat},
	701:  {"float8", dialect.Float64, decodeFloat},
	790:  {"money", dialect.Float64, decodeMoney},
	1042: {"bpchar", dialect.Text, decodeText},
	1043: {"varchar", dialect.Text, decodeText},
	1082: {"date", dialect.Date, decodeDate},
	1083: {"time", dialect.Time, decodeInteger},
	1114: {"timestamp", dialect.Timestamp, decodeTimestamp},
	1184: {"timestamptz", dialect.Timestamp, decodeInstant},
	1266: {"timetz", dialect.Time, decodeZonedTime},
	1560: {"bit", dialect.Int8, decodeBits},
	1700: {"numeric", dialect.Numeric, decodeNumeric},
	2950: {"uuid", dialect.Text, decodeText},
	3802: {"jsonb", dialect.Text, decodeText},
}

// userType is what the catalog says of any other type.
type userType struct {
	name string
	enum bool
	// base and modifier belong to a domain, item and delimiter to an array.
	base, item uint32
	modifier   int32
	delimiter  byte
}

// learnTypes looks up the types that the connection has not met, and those that they are made of.
func (c *conn) learnTypes(ctx context.Context, fields []pgconn.FieldDescription) error {
	var unknown []string
	need := func(oid uint32) {
		if _, ok := builtIn[oid]; !ok && oid != 0 && c.catalog[oid].name == "" {
			unknown = append(unknown, strconv.FormatUint(uint64(oid), 10))
		}
	}
	for _, f := range fields {
		need(f.DataTypeOID)
	}
	for len(unknown) > 0 {
		table, err := c.run(ctx, []string{`SELECT oid, typname, typtype = 'e', typbasetype, typtypmod, ascii(typdelim::text),
	CASE WHEN typinput = 'pg_catalog.array_in'::regproc THEN typelem END
FROM pg_catalog.pg_type WHERE oid IN (` + strings.Join(unknown, ", ") + ")"})
		if err != nil {
			return err
		}
		unknown = nil
		for _, r := range table {
			t := userType{name: r[1], enum: r[2] == "t", base: uint32(number(r[3])), modifier: int32(number(r[4])),
				delimiter: byte(number(r[5])), item: uint32(number(r[6]))}
			c.catalog[uint32(number(r[0]))] = t
			need(t.base)
			need(t.item)
		}
	}
	return nil
}

// declaration is what a table says of the column behind a field.
type declaration struct {
	notNull    bool
	dimensions int
}

func (c *conn) findDeclarations(ctx context.Context, fields []pgconn.FieldDescription, into []declaration) error {
	var origins []string
	for i, f := range fields {
		if f.TableOID != 0 {
			origins = append(origins, fmt.Sprintf("(%d, %d::oid, %d)", i, f.TableOID, int16(f.TableAttributeNumber)))
		}
	}
	if len(origins) == 0 {
		return nil
	}
	table, err := c.run(ctx, []string{`SELECT f.i, a.attnotnull OR (SELECT typnotnull FROM pg_catalog.pg_type WHERE oid = a.atttypid), a.attndims
FROM (VALUES ` + strings.Join(origins, ", ") + `) f (i, relation, number),
LATERAL (SELECT * FROM pg_catalog.pg_attribute WHERE attrelid = f.relation AND attnum = f.number LIMIT 1) a`})
	for _, r := range table {
		into[number(r[0])] = declaration{notNull: r[1] == "t", dimensions: int(number(r[2]))}
	}
	return err
}

// plan gives a field its column, and the way to read its values. The server has already put a domain's
// base type in its place, except among the items of an array.
func (c *conn) plan(f pgconn.FieldDescription, dimensions int) (dialect.Column, reader) {
	t, array := c.db.types, c.catalog[f.DataTypeOID]
	if array.item == 0 || (!t.complete && !t.complex) || (t.complete && dimensions > 1) {
		column, how := c.planScalar(f.DataTypeOID, f.TypeModifier)
		column.Name = f.Name
		return column, reader{how: how}
	}
	item, modifier := array.item, f.TypeModifier
	for domain := c.catalog[item]; domain.base != 0; domain = c.catalog[item] {
		item, modifier = domain.base, max(modifier, domain.modifier)
	}
	column, how := c.planScalar(item, modifier)
	column.Name, column.TypeName, column.SchemaName = f.Name, column.TypeName+"[]", ""
	if column.Kind == dialect.Omitted {
		return column, reader{how: decodeText}
	}
	column.Kind, column.Item = dialect.Array, column.Kind
	return column, reader{how: how, delimiter: cmp.Or(array.delimiter, ',')}
}

func (c *conn) planScalar(oid uint32, modifier int32) (dialect.Column, decoder) {
	t := c.db.types
	s, ok := builtIn[oid]
	if !ok {
		return c.planUserType(c.catalog[oid])
	}
	column := dialect.Column{TypeName: s.name, Kind: s.kind}
	asText := dialect.Column{TypeName: s.name, Kind: dialect.Text}
	switch s.name {
	case "json", "jsonb":
		if t.complex {
			column.SchemaName = jsonSchemaName
		}
	case "numeric":
		if modifier < 0 && t.complete {
			return asText, decodeText
		}
		column.Precision, column.Scale = numericSize(modifier)
	case "money":
		if t.complete {
			return dialect.Column{TypeName: s.name, Kind: dialect.Decimal, Precision: 19, Scale: c.moneyScale}, decodeMoneyText
		}
	case "time", "timetz", "timestamp", "timestamptz":
		if s.name == "timetz" && t.complete {
			return asText, decodeText // A time of day has no room for the zone.
		}
		if column.Scale = 6; modifier >= 0 {
			column.Scale = int(modifier)
		}
	case "bit":
		switch {
		case modifier == 1:
			column.Kind = dialect.Boolean
		case modifier > 8:
			column.Kind, s.how = dialect.Bytes, decodeText
		case modifier == 8 && t.complete:
			column.Kind = dialect.Int16
		case modifier < 0 && t.complete:
			return asText, decodeText
		}
	}
	return column, s.how
}

func (c *conn) planUserType(u userType) (dialect.Column, decoder) {
	column := dialect.Column{TypeName: u.name}
	if u.item != 0 {
		column.TypeName = strings.TrimPrefix(u.name, "_") + "[]"
	}
	switch {
	case u.enum:
		column.Kind, column.TypeName = dialect.Text, enumPrefix+u.name
	case u.name == "hstore" && c.db.types.hstoreAsJSON:
		column.Kind, column.SchemaName = dialect.Text, jsonSchemaName
		return column, decodeHstore
	case c.db.types.complete:
		column.Kind = dialect.Text
	}
	return column, decodeText
}

// enumPrefix starts the TypeName of an enum.
const enumPrefix = "enum "

// numericSize unpacks numeric(p,s). Since version 15 the scale may be negative or above the precision,
// which no Avro decimal allows, so such a size is widened.
func numericSize(modifier int32) (precision, scale int) {
	if modifier < 0 {
		return 0, 0
	}
	packed := int(modifier - 4)
	precision, scale = packed>>16, (packed&0x7ff^1024)-1024
	if scale < 0 {
		return precision - scale, 0
	}
	return max(precision, scale), scale
}

const unknownScale = -1

// learnMoney waits for a column of that type, which not all that speaks the protocol has.
func (c *conn) learnMoney(ctx context.Context, fields []pgconn.FieldDescription) error {
	isMoney := func(f pgconn.FieldDescription) bool {
		_, r := c.plan(f, 1)
		return r.how == decodeMoney || r.how == decodeMoneyText
	}
	if c.moneyScale != unknownScale || !slices.ContainsFunc(fields, isMoney) {
		return nil
	}
	table, err := c.run(ctx, []string{"SELECT scale(0::money::numeric)"})
	if err == nil {
		c.moneyScale = int(number(table[0][0]))
	}
	return err
}
