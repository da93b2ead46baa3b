package tidemark;

import java.math.BigDecimal;
import java.sql.Blob;
import java.sql.Clob;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.sql.SQLXML;
import java.time.Instant;

/** Reads the cells of a result's present row, each by the getter that the worker chose. A getter that fails writes nothing. */
final class Cells {
  /** A value is held several times over on its way. One that ran the heap out would interrupt every other connector. */
  private static final long LARGEST_OBJECT = Runtime.getRuntime().maxMemory() / 10;

  private final ResultSet result;
  private final Times times;

  Cells(ResultSet result) {
    this.result = result;
    this.times = new Times(result);
  }

  /** Reports whether a getter may fetch its value only now. */
  static boolean asksServer(byte getter) {
    return "CNBXSY".indexOf(getter) >= 0;
  }

  void write(int column, byte getter, Reply reply) throws SQLException {
    switch (getter) {
      case '-':
        reply.tag(Protocol.NULL);
        break;
      case 'z':
        writeNumber(result.getBoolean(column) ? 1 : 0, reply);
        break;
      case 'l':
        writeNumber(result.getLong(column), reply);
        break;
      case 'f':
        writeNumber(Double.doubleToLongBits(result.getFloat(column)), reply);
        break;
      case 'd':
        writeNumber(Double.doubleToLongBits(result.getDouble(column)), reply);
        break;
      case 'n':
        BigDecimal decimal = result.getBigDecimal(column);
        writeText(decimal == null ? null : decimal.toPlainString(), reply);
        break;
      case 's':
      case 'S':
        writeString(result.getString(column), reply);
        break;
      case 'y':
      case 'Y':
        writeBytes(result.getBytes(column), reply);
        break;
      case 'a':
        writeMoment(times.date(column), reply);
        break;
      case 't':
      case 'u':
        writeMoment(times.time(column, getter == 'u'), reply);
        break;
      case 'm':
        writeMoment(times.timestamp(column), reply);
        break;
      case 'e':
        writeMoment(times.localDate(column), reply);
        break;
      case 'w':
        writeMoment(times.localTimestamp(column), reply);
        break;
      case 'C':
      case 'N':
      case 'B':
      case 'X':
        writeLarge(column, getter, reply);
        break;
      default:
        throw new IllegalStateException("unknown getter " + getter);
    }
  }

  private void writeLarge(int column, byte getter, Reply reply) throws SQLException {
    Object large;
    try {
      large = large(column, getter);
    } catch (SQLFeatureNotSupportedException noLargeObjects) {
      write(column, (byte) (getter == 'B' ? 'Y' : 'S'), reply);
      return;
    }
    if (large == null) {
      reply.tag(Protocol.NULL);
    } else if (getter == 'B') {
      writeBlob((Blob) large, reply);
    } else if (getter == 'X') {
      writeXml((SQLXML) large, reply);
    } else {
      writeClob((Clob) large, reply);
    }
  }

  private Object large(int column, byte getter) throws SQLException {
    switch (getter) {
      case 'B':
        return result.getBlob(column);
      case 'X':
        return result.getSQLXML(column);
      case 'N':
        return result.getNClob(column);
      default:
        return result.getClob(column);
    }
  }

  static void writeUnreadable(String reason, Reply reply) {
    reply.tag(Protocol.UNREADABLE);
    reply.text(reason);
  }

  private void writeNumber(long value, Reply reply) throws SQLException {
    if (result.wasNull()) {
      reply.tag(Protocol.NULL);
      return;
    }
    reply.tag(Protocol.NUMBER);
    reply.signed(value);
  }

  /** For a type that has no text, some drivers return null though there is a value. */
  private void writeString(String value, Reply reply) throws SQLException {
    if (value == null && !result.wasNull()) {
      writeUnreadable("it has no text", reply);
      return;
    }
    writeText(value, reply);
  }

  private static void writeText(String value, Reply reply) {
    reply.tag(value == null ? Protocol.NULL : Protocol.BYTES);
    if (value != null) {
      reply.text(value);
    }
  }

  private static void writeBytes(byte[] value, Reply reply) {
    reply.tag(value == null ? Protocol.NULL : Protocol.BYTES);
    if (value != null) {
      reply.bytes(value);
    }
  }

  private static void writeMoment(Instant value, Reply reply) {
    reply.tag(value == null ? Protocol.NULL : Protocol.MOMENT);
    if (value != null) {
      reply.signed(value.getEpochSecond());
      reply.unsigned(value.getNano());
    }
  }

  private static void writeClob(Clob clob, Reply reply) throws SQLException {
    long length = clob.length();
    if (fits(length, reply)) {
      writeText(length == 0 ? "" : clob.getSubString(1, (int) length), reply);
    }
    clob.free();
  }

  private static void writeBlob(Blob blob, Reply reply) throws SQLException {
    long length = blob.length();
    if (fits(length, reply)) {
      writeBytes(length == 0 ? new byte[0] : blob.getBytes(1, (int) length), reply);
    }
    blob.free();
  }

  private static void writeXml(SQLXML xml, Reply reply) throws SQLException {
    writeText(xml.getString(), reply);
    xml.free();
  }

  private static boolean fits(long length, Reply reply) {
    if (length <= Math.min(LARGEST_OBJECT, Integer.MAX_VALUE / 4)) {
      return true;
    }
    reply.tag(Protocol.OVERSIZED);
    reply.signed(length);
    return false;
  }
}
