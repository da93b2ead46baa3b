package tidemark;

import java.io.IOException;
import java.sql.SQLDataException;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.sql.SQLNonTransientConnectionException;
import java.sql.SQLRecoverableException;
import java.sql.SQLSyntaxErrorException;
import java.sql.SQLTransientException;
import java.util.regex.Pattern;

/** Tells the worker what was thrown. */
final class Faults {
  private static final int DEEPEST_CAUSE = 5;
  private static final Pattern UNSUPPORTED = Pattern.compile("(?i)not (yet )?(supported|implemented)");

  private Faults() {
  }

  static Reply reply(long session, Throwable thrown) {
    Reply reply = new Reply(Protocol.FAULT, session);
    reply.tag(kind(thrown));
    boolean isSql = thrown instanceof SQLException;
    reply.text(isSql ? ((SQLException) thrown).getSQLState() : "");
    reply.signed(isSql ? ((SQLException) thrown).getErrorCode() : 0);
    reply.text(thrown instanceof Drivers.Missing ? thrown.getMessage() : describe(thrown));
    return reply;
  }

  static int kind(Throwable thrown) {
    if (thrown instanceof Drivers.Missing) {
      return Protocol.NO_DRIVER;
    }
    if (thrown instanceof SQLTransientException || thrown instanceof SQLRecoverableException || isOfConnection(thrown)) {
      return Protocol.PASSING_FAULT;
    }
    if (thrown instanceof SQLSyntaxErrorException || thrown instanceof SQLDataException) {
      return Protocol.LASTING_FAULT;
    }
    return isUnsupported(thrown) ? Protocol.UNSUPPORTED : Protocol.OTHER_FAULT;
  }

  /** Many drivers say so only in words. */
  private static boolean isUnsupported(Throwable thrown) {
    return thrown instanceof SQLFeatureNotSupportedException || thrown instanceof UnsupportedOperationException
        || thrown instanceof AbstractMethodError || UNSUPPORTED.matcher(String.valueOf(thrown.getMessage())).find();
  }

  private static boolean isOfConnection(Throwable thrown) {
    String state = thrown instanceof SQLException ? ((SQLException) thrown).getSQLState() : null;
    return thrown instanceof SQLNonTransientConnectionException || thrown.getCause() instanceof IOException
        || state != null && state.startsWith("08");
  }

  /** Returns the message, and those of the causes that add to it. */
  static String describe(Throwable thrown) {
    StringBuilder text = new StringBuilder();
    Throwable cause = thrown;
    for (int depth = 0; cause != null && depth < DEEPEST_CAUSE; depth++) {
      String message = cause.getMessage() == null ? cause.toString() : cause.getMessage();
      if (text.indexOf(message) < 0) {
        text.append(depth == 0 ? "" : ": ");
        text.append(cause instanceof SQLException || cause instanceof IOException ? message : cause.toString());
      }
      cause = cause.getCause();
    }
    return text.toString();
  }
}
