package tidemark;

import java.sql.Date;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Time;
import java.sql.Timestamp;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.ZoneOffset;
import java.time.temporal.ChronoField;
import java.util.Calendar;
import java.util.GregorianCalendar;
import java.util.TimeZone;

/**
 * Reads times as if they were in UTC, which has no gaps, so that a wall time keeps its digits. The
 * worker applies the zone, and runs this process in UTC too. Each method returns null for NULL.
 */
final class Times {
  /** Before this year, the classes of java.sql count in the Julian calendar, and drivers differ in how they fill them. */
  static final int FIRST_GREGORIAN_YEAR = 1583;

  private static final long GREGORIAN_MILLIS = midnight(LocalDate.of(FIRST_GREGORIAN_YEAR, 1, 1)).toEpochMilli();

  private final Calendar calendar = utc();
  private final ResultSet result;

  Times(ResultSet result) {
    this.result = result;
  }

  static Calendar utc() {
    return new GregorianCalendar(TimeZone.getTimeZone("UTC"));
  }

  Instant date(int column) throws SQLException {
    Date date = result.getDate(column, calendar);
    if (date == null) {
      return null;
    }
    if (date.getTime() >= GREGORIAN_MILLIS) {
      return Instant.ofEpochMilli(date.getTime());
    }
    return midnight(modern(column, LocalDate.class, date.toLocalDate()));
  }

  Instant timestamp(int column) throws SQLException {
    Timestamp timestamp = result.getTimestamp(column, calendar);
    if (timestamp == null) {
      return null;
    }
    if (timestamp.getTime() >= GREGORIAN_MILLIS) {
      return timestamp.toInstant();
    }
    return modern(column, LocalDateTime.class, timestamp.toLocalDateTime()).toInstant(ZoneOffset.UTC);
  }

  Instant localDate(int column) throws SQLException {
    LocalDate date = result.getObject(column, LocalDate.class);
    return date == null ? null : midnight(date);
  }

  Instant localTimestamp(int column) throws SQLException {
    LocalDateTime wall = result.getObject(column, LocalDateTime.class);
    return wall == null ? null : wall.toInstant(ZoneOffset.UTC);
  }

  /** A Time holds milliseconds, so any further digits take a second look. */
  Instant time(int column, boolean fine) throws SQLException {
    Time time = result.getTime(column, calendar);
    if (time == null) {
      return null;
    }
    Instant coarse = Instant.ofEpochMilli(time.getTime());
    if (!fine) {
      return coarse;
    }
    LocalTime shown = LocalTime.ofInstant(coarse, ZoneOffset.UTC);
    LocalTime exact = modern(column, LocalTime.class, shown);
    // The two disagree on 24:00:00, which a LocalTime cannot hold.
    return exact.getSecond() == shown.getSecond() ? coarse.with(ChronoField.NANO_OF_SECOND, exact.getNano()) : coarse;
  }

  /** The value has been read already, so this can fail only because the driver lacks the class. */
  private <T> T modern(int column, Class<T> type, T fallback) {
    try {
      return result.getObject(column, type);
    } catch (SQLException | AbstractMethodError unsupported) {
      return fallback;
    }
  }

  private static Instant midnight(LocalDate date) {
    return date.atStartOfDay().toInstant(ZoneOffset.UTC);
  }
}
