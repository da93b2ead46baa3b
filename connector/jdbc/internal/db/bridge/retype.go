package bridge

import (
	"strings"

	"github.com/tidemark/tidemark/connector/jdbc/internal/db/bridge/jvm"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

// These are the profiles' departures from the generic mapping of types.

func retypeSQLServer(c *plan) {
	switch {
	case c.from.Type == typeDateTimeOffset:
		c.asInstant(c.from.Scale)
	case c.from.Type == typeTimestamp && strings.EqualFold(c.TypeName, "datetime"):
		c.Inexact = true
	case c.Bound == dialect.BoundText && c.TypeName != "uniqueidentifier":
		// A parameter is Unicode, which is compared by other rules than a VARCHAR is sorted by. A cast would lose
		// the characters that the database's own code page lacks.
		c.Bound = ""
	}
}

func retypeOracle(c *plan) {
	switch {
	case c.from.Type == typeOracleFloat && c.complete:
		c.as(dialect.Float32, jvm.GetFloat, "")
	case c.from.Type == typeOracleDouble && c.complete:
		c.as(dialect.Float64, jvm.GetDouble, "")
	case c.from.Type == typeTimestamp && c.TypeName == "DATE":
		c.Scale, c.Bound = 0, boundOracleDate
	}
}

func retypeFirebird(c *plan) {
	if c.Bound == dialect.BoundText {
		c.Bound = "" // It sorts apart some texts that it compares as equal, so reading by such a key could skip rows.
	}
}

func retypeMySQL(c *plan) {
	canBeZero := c.Kind == dialect.Date || c.Kind == dialect.Timestamp
	switch name := c.TypeName; {
	case c.Kind == dialect.Time && c.complete: // It can be negative, or longer than a day.
		c.as(dialect.Text, jvm.GetString, "")
	case canBeZero && c.complete && !c.Optional: // The driver may be told to make a zero date null.
		c.Optional, c.Relaxed = true, true
	case name == "ENUM", name == "SET", name == "YEAR", name == "CHAR", strings.HasSuffix(name, "TEXT"):
		c.Bound = "" // These sort by position or by a prefix. An ENUM may show as a CHAR.
	}
}

// retypeConnectorJ spares the driver its calendars, which take a third of its time.
func retypeConnectorJ(c *plan) {
	retypeMySQL(c)
	switch {
	case c.getter == jvm.GetTimestamp:
		c.getter = jvm.GetLocalTimestamp
	case c.getter == jvm.GetDate && c.TypeName == "DATE":
		c.getter = jvm.GetLocalDate
	}
}

func retypePostgreSQL(c *plan) {
	switch name := c.TypeName; {
	case c.from.Type == typeBit && c.from.Precision <= 1:
		c.as(dialect.Boolean, jvm.GetBoolean, "")
	case c.from.Type == typeBit && c.complete:
		c.as(dialect.Text, jvm.GetString, "")
	case c.from.Type == typeBit && c.from.Precision > 8:
		c.as(dialect.Bytes, jvm.GetBytes, "")
	case name == "json", name == "jsonb", name == "uuid":
		c.as(dialect.Text, jvm.GetString, "")
	case c.Bound == dialect.BoundText && name != "text" && name != "varchar":
		c.Bound = "" // An enum has no comparison with a parameter of text, and padding is compared otherwise.
	}
}
