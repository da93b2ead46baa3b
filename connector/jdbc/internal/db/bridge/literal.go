package bridge

import (
	"bytes"
	"regexp"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/tidemark/tidemark/connector/jdbc/internal/civil"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

var plainNumber = regexp.MustCompile(`^-?\d+(\.\d+)?$`)

// Literal writes numbers as they are, since lists of keys are long. All else is a parameter.
func (db *database) Literal(column dialect.Column, cell dialect.Cell) (string, bool) {
	if cell.State == dialect.Null || cell.State == dialect.Invalid || column.Inexact {
		return "", false
	}
	switch as := column.Bound; as {
	case dialect.BoundInteger:
		return strconv.FormatInt(cell.N, 10), true
	case dialect.BoundDecimal:
		return string(cell.B), plainNumber.Match(cell.B)
	case dialect.BoundText, dialect.BoundNational:
		// A driver puts this mark in place of what it cannot decode.
		return dialect.Parameter(as, string(cell.B)), !bytes.ContainsRune(cell.B, utf8.RuneError)
	case dialect.BoundBytes:
		return dialect.Parameter(as, string(cell.B)), true
	case dialect.BoundDate:
		return dateParameter(cell.N), civil.Year0000/civil.Day <= cell.N && cell.N <= civil.Year9999/civil.Day
	case dialect.BoundTimestamp, dialect.BoundInstant, boundOracleDate:
		exact := column.Scale <= nanoDigits && civil.Year0000 <= cell.N && cell.N <= civil.Year9999
		return timeParameter(as, cell.N, cell.Nanos), exact
	}
	return "", false
}

func dateParameter(days int64) string {
	return dialect.Parameter(dialect.BoundDate, civil.FormatDate(days))
}

func timeParameter(as dialect.Bound, micros int64, nanos uint16) string {
	at := time.UnixMicro(micros).Add(time.Duration(nanos))
	return dialect.Parameter(as, at.UTC().Format("2006-01-02T15:04:05.999999999"))
}
