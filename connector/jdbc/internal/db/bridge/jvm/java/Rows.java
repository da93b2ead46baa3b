package tidemark;

import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Types;
import java.time.DateTimeException;
import java.util.concurrent.TimeUnit;

/** An open result, which the worker fetches a chunk at a time. */
final class Rows {
  static final int CHUNK_BYTES = 60 * 1024;

  /** Rows that trickle in are passed on, so that the worker does not take the statement for a silent one. */
  private static final long CHUNK_NANOS = TimeUnit.MILLISECONDS.toNanos(200);

  private final ResultSet result;
  private final Cells cells;
  private byte[] getters;

  Rows(ResultSet result) {
    this.result = result;
    this.cells = new Cells(result);
  }

  static void writeColumns(ResultSetMetaData columns, Reply reply) throws SQLException {
    reply.unsigned(columns.getColumnCount());
    for (int i = 1; i <= columns.getColumnCount(); i++) {
      int type = columns.getColumnType(i);
      boolean isInteger = type == Types.TINYINT || type == Types.SMALLINT || type == Types.INTEGER || type == Types.BIGINT;
      reply.text(columns.getColumnLabel(i));
      reply.signed(type);
      reply.text(columns.getColumnTypeName(i));
      reply.signed(columns.getPrecision(i));
      reply.signed(columns.getScale(i));
      reply.flag(columns.isNullable(i) == ResultSetMetaData.columnNoNulls);
      reply.flag(isInteger && !columns.isSigned(i));
    }
  }

  /** Writes a chunk, and reports whether rows remain. The first request has a getter for each of the first columns. */
  boolean fetch(Request request, Reply reply, Connection connection) throws SQLException {
    // Between chunks, the result stands on the row that comes next.
    boolean more = true;
    if (getters == null) {
      getters = request.bytes();
      more = result.next();
    } else {
      reply.reserve(CHUNK_BYTES + CHUNK_BYTES / 16);
    }
    long began = System.nanoTime();
    boolean full = false;
    while (more && !full) {
      reply.flag(true);
      for (int i = 0; i < getters.length; i++) {
        write(i + 1, getters[i], reply, connection);
      }
      more = result.next();
      full = reply.size() >= CHUNK_BYTES || System.nanoTime() - began >= CHUNK_NANOS;
    }
    reply.flag(false);
    reply.flag(more);
    return more;
  }

  private void write(int column, byte getter, Reply reply, Connection connection) throws SQLException {
    try {
      cells.write(column, getter, reply);
    } catch (SQLException | IllegalArgumentException | ArithmeticException | DateTimeException e) {
      // A user may have unreadable rows skipped, so a fault of the connection must never pass for one.
      if (Cells.asksServer(getter) || Faults.kind(e) == Protocol.PASSING_FAULT || connection.isClosed()) {
        throw e;
      }
      Cells.writeUnreadable(Faults.describe(e), reply);
    }
  }

  void close() throws SQLException {
    result.close();
  }
}
