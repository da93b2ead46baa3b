package tidemark;

import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.sql.Date;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.sql.Timestamp;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.ZoneOffset;

/** Binds a statement's parameters, each of which comes as the name of a type and a text. */
final class Parameters {
  private final PreparedStatement statement;
  private final boolean julian;

  private Parameters(PreparedStatement statement, boolean julian) {
    this.statement = statement;
    this.julian = julian;
  }

  static void bind(Request request, PreparedStatement statement) throws SQLException {
    Parameters parameters = new Parameters(statement, request.flag());
    long count = request.unsigned();
    for (int i = 1; i <= count; i++) {
      parameters.bind(i, request.text(), request.bytes());
    }
  }

  private void bind(int i, String type, byte[] value) throws SQLException {
    String text = new String(value, StandardCharsets.UTF_8);
    switch (type) {
      case "bigint":
        statement.setLong(i, Long.parseLong(text));
        break;
      case "decimal":
        statement.setBigDecimal(i, new BigDecimal(text));
        break;
      case "text":
        statement.setString(i, text);
        break;
      case "ntext":
        statement.setNString(i, text);
        break;
      case "bytes":
        statement.setBytes(i, value);
        break;
      case "date":
        LocalDate date = LocalDate.parse(text);
        if (!bindAncient(i, date.getYear(), date)) {
          bindDate(i, Date.valueOf(date));
        }
        break;
      case "timestamp":
        LocalDateTime wall = LocalDateTime.parse(text);
        if (!bindAncient(i, wall.getYear(), wall)) {
          bindTimestamp(i, Timestamp.valueOf(wall));
        }
        break;
      case "instant":
        statement.setObject(i, LocalDateTime.parse(text).atOffset(ZoneOffset.UTC));
        break;
      default:
        throw new IllegalArgumentException("unknown type of parameter " + type);
    }
  }

  private void bindDate(int i, Date date) throws SQLException {
    try {
      statement.setDate(i, date, Times.utc());
    } catch (SQLFeatureNotSupportedException noCalendars) {
      statement.setDate(i, date);
    }
  }

  /** Without a calendar a driver goes by the process's zone, which is UTC too, unless the URL names another. */
  private void bindTimestamp(int i, Timestamp timestamp) throws SQLException {
    try {
      statement.setTimestamp(i, timestamp, Times.utc());
    } catch (SQLFeatureNotSupportedException noCalendars) {
      statement.setTimestamp(i, timestamp);
    }
  }

  /** Reports whether a value is one that the old classes would misstate, and the driver takes the new ones. */
  private boolean bindAncient(int i, int year, Object value) {
    if (julian || year >= Times.FIRST_GREGORIAN_YEAR) {
      return false;
    }
    try {
      statement.setObject(i, value);
      return true;
    } catch (SQLException unsupported) {
      return false;
    }
  }
}
