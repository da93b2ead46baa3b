package tidemark;

import java.io.IOException;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;

/** One connection, and the thread that serves its requests in order. */
final class Session {
  private final Drivers drivers;
  private final Replies replies;
  private final ExecutorService thread = Executors.newSingleThreadExecutor();

  private volatile boolean ending;
  private volatile Connection connection;
  private volatile Statement statement;
  private boolean transacts;
  private Rows rows;
  /** The answer to the next FETCH, if it is ready. */
  private Reply ahead;

  Session(Drivers drivers, Replies replies) {
    this.drivers = drivers;
    this.replies = replies;
  }

  void submit(Request request) {
    thread.execute(() -> {
      if (ending) {
        return;
      }
      Reply reply = ahead != null ? ahead : answer(request);
      replies.send(reply);
      // The driver is the slowest step, so it does not wait to be asked for the next chunk.
      boolean goesOn = request.type() == Protocol.FETCH && rows != null && reply.type() == Protocol.DONE;
      ahead = goesOn && !ending ? answer(request) : null;
    });
  }

  private Reply answer(Request request) {
    Reply reply = new Reply(Protocol.DONE, request.session());
    try {
      serve(request, reply);
      return reply;
    } catch (Throwable thrown) { // Whatever a driver throws, the worker must hear of it.
      finishAfter(thrown);
      return Faults.reply(request.session(), thrown);
    }
  }

  private void serve(Request request, Reply reply) throws IOException, SQLException, Drivers.Missing {
    switch (request.type()) {
      case Protocol.CONNECT:
        connect(new Login(request), reply);
        break;
      case Protocol.QUERY:
        open(prepare(request).executeQuery(), reply);
        break;
      case Protocol.DESCRIBE:
        describe(prepare(request), reply);
        break;
      case Protocol.LIST:
        open(list(request), reply);
        break;
      case Protocol.FETCH:
        if (!rows.fetch(request, reply, connection)) {
          finish();
        }
        break;
      default:
        throw new IllegalArgumentException("unknown request " + request.type());
    }
  }

  private void connect(Login login, Reply reply) throws IOException, SQLException, Drivers.Missing {
    connection = login.connect(drivers);
    transacts = login.prepare(connection);
    Login.writeFacts(connection, reply);
    finish();
  }

  private PreparedStatement prepare(Request request) throws SQLException {
    PreparedStatement prepared = connection.prepareStatement(request.text());
    statement = prepared;
    int mostRows = request.integer();
    int fetchSize = request.integer();
    int seconds = request.integer();
    if (mostRows > 0) {
      prepared.setMaxRows(mostRows);
    }
    // The first is a hint, and the worker also keeps the deadline itself.
    attempt(() -> prepared.setFetchSize(fetchSize));
    attempt(() -> prepared.setQueryTimeout(seconds));
    Parameters.bind(request, prepared);
    return prepared;
  }

  /** Writes no columns if the driver knows them only once the statement has run. */
  private void describe(PreparedStatement prepared, Reply reply) throws SQLException {
    ResultSetMetaData columns = null;
    try {
      columns = prepared.getMetaData();
    } catch (SQLException | UnsupportedOperationException e) {
      if (Faults.kind(e) != Protocol.UNSUPPORTED) {
        throw e;
      }
    }
    if (columns == null) {
      reply.unsigned(0);
    } else {
      Rows.writeColumns(columns, reply);
    }
    finish();
  }

  private ResultSet list(Request request) throws SQLException {
    DatabaseMetaData database = connection.getMetaData();
    String listing = request.text();
    String catalog = request.textOrNull();
    String schema = request.textOrNull();
    String table = request.text();
    List<String> types = request.list(request::text);
    switch (listing) {
      case "tables":
        return database.getTables(catalog, schema, table, types.isEmpty() ? null : types.toArray(new String[0]));
      case "columns":
        return database.getColumns(catalog, schema, table, "%");
      case "primary key":
        return database.getPrimaryKeys(catalog, schema, table);
      case "indexes":
        // Asked for exact figures, Oracle's driver would analyse the table.
        return database.getIndexInfo(catalog, schema, table, false, true);
      case "privileges":
        return database.getTablePrivileges(catalog, schema, table);
      default:
        throw new IllegalArgumentException("unknown listing " + listing);
    }
  }

  private void open(ResultSet result, Reply reply) throws SQLException {
    Rows.writeColumns(result.getMetaData(), reply);
    rows = new Rows(result);
  }

  /** Nothing is ever committed, so whatever a statement has changed is undone. */
  private void finish() throws SQLException {
    if (rows != null) {
      rows.close();
      rows = null;
    }
    if (statement != null) {
      statement.close();
      statement = null;
    }
    if (transacts) {
      connection.rollback();
    }
  }

  private void finishAfter(Throwable thrown) {
    // To close a result, some drivers read the rest of it. The worker ends such a session.
    if (rows != null || ending) {
      return;
    }
    try {
      finish();
    } catch (SQLException | RuntimeException e) {
      thrown.addSuppressed(e);
    }
  }

  /** Has the connection closed once the present request has been served. */
  void end() {
    ending = true;
    thread.execute(this::disconnect);
    thread.shutdown();
  }

  boolean awaitEnd(long millis) throws InterruptedException {
    return thread.awaitTermination(millis, TimeUnit.MILLISECONDS);
  }

  private void disconnect() {
    if (connection == null) {
      return;
    }
    if (rows != null) {
      cancel();
      abort();
    }
    // Some drivers commit when a connection is closed, and others refuse to close it in a transaction.
    attempt(connection::rollback);
    attempt(connection::close);
  }

  void cancel() {
    Statement running = statement;
    if (running != null) {
      attempt(running::cancel);
    }
  }

  void abort() {
    Connection open = connection;
    if (open != null) {
      attempt(() -> open.abort(Runnable::run));
    }
  }

  /** A call that the session can do without. */
  private interface Step {
    void run() throws SQLException;
  }

  private static void attempt(Step step) {
    try {
      step.run();
    } catch (SQLException | RuntimeException | AbstractMethodError ignored) {
      // If the connection has failed, the next call that matters says so.
    }
  }
}
