package tidemark;

import java.io.IOException;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.Driver;
import java.sql.SQLException;
import java.util.List;
import java.util.Properties;

/** Opens a connection, and prepares it for reading. */
final class Login {
  private final String url;
  private final Properties properties;
  private final List<List<String>> jars;
  private final List<String> classes;
  private final List<Integer> isolations;

  /** A call that a driver need not support. */
  private interface Optional<T> {
    T call() throws SQLException;
  }

  Login(Request request) {
    url = request.text();
    properties = request.properties();
    jars = request.list(() -> request.list(request::text));
    classes = request.list(request::text);
    isolations = request.list(request::integer);
  }

  Connection connect(Drivers drivers) throws IOException, SQLException, Drivers.Missing {
    Driver driver = drivers.find(url, jars, classes);
    Thread.currentThread().setContextClassLoader(driver.getClass().getClassLoader());
    Connection connection = driver.connect(url, properties);
    if (connection == null) {
      throw new SQLException("the driver " + driver.getClass().getName() + " does not understand the URL");
    }
    return connection;
  }

  /** Reports whether statements then run in transactions, which the caller must roll back. */
  boolean prepare(Connection connection) throws SQLException {
    DatabaseMetaData database = connection.getMetaData();
    orElse(connection, false, () -> {
      connection.setReadOnly(true);
      return true;
    });
    if (!database.supportsTransactions()) {
      return false;
    }
    for (int level : isolations) {
      if (database.supportsTransactionIsolationLevel(level)) {
        connection.setTransactionIsolation(level);
        break;
      }
    }
    connection.setAutoCommit(false);
    return true;
  }

  static void writeFacts(Connection connection, Reply reply) throws SQLException {
    DatabaseMetaData database = connection.getMetaData();
    reply.signed(orElse(connection, 0, database::getDatabaseMajorVersion));
    reply.signed(orElse(connection, Connection.TRANSACTION_NONE, connection::getTransactionIsolation));
    reply.text(orElse(connection, "", database::getIdentifierQuoteString));
    reply.text(orElse(connection, "", database::getSearchStringEscape));
    reply.text(orElse(connection, "", database::getUserName));
    reply.text(orElse(connection, "", connection::getCatalog));
    reply.text(orElse(connection, "", connection::getSchema));
    reply.flag(orElse(connection, true, database::supportsSchemasInDataManipulation));
  }

  /** Drivers differ in what they throw for a call that they lack. Only a lost connection is a fault. */
  private static <T> T orElse(Connection connection, T fallback, Optional<T> optional) throws SQLException {
    try {
      return optional.call();
    } catch (SQLException | UnsupportedOperationException | AbstractMethodError e) {
      if (Faults.kind(e) == Protocol.PASSING_FAULT || connection.isClosed()) {
        throw e;
      }
      return fallback;
    }
  }
}
