import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.Driver;
import java.sql.DriverPropertyInfo;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLDataException;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.function.IntFunction;
import java.util.logging.Logger;

/** A driver that does what no real one can be made to. A statement's text names what. */
public class Unruly implements Driver {
  private static final List<String> CALLS = new CopyOnWriteArrayList<>();

  interface Answer {
    Object to(String method, Object[] arguments) throws Exception;
  }

  /** A method that the answer returns itself for is one that the driver lacks. */
  static <T> T fake(Class<T> type, Answer answer) {
    return type.cast(Proxy.newProxyInstance(Unruly.class.getClassLoader(), new Class<?>[] {type}, (self, method, arguments) -> {
      Object result = answer.to(method.getName(), arguments);
      if (result == Unruly.class) {
        throw new SQLFeatureNotSupportedException(method.getName());
      }
      return result;
    }));
  }

  static Object note(String method, Object[] arguments) {
    CALLS.add(arguments == null ? method : method + " " + arguments[arguments.length - 1]);
    return null;
  }

  @Override
  public Connection connect(String url, Properties properties) {
    DatabaseMetaData database = fake(DatabaseMetaData.class, (method, arguments) -> {
      switch (method) {
        case "supportsTransactions": return true;
        case "supportsTransactionIsolationLevel": return (int) arguments[0] >= Connection.TRANSACTION_SERIALIZABLE;
        case "getUserName": return properties.getProperty("user");
        default: return Unruly.class;
      }
    });
    return fake(Connection.class, (method, arguments) -> {
      switch (method) {
        case "getMetaData": return database;
        case "isClosed": return false;
        case "prepareStatement": return statement((String) arguments[0]);
        case "abort": return note(method, null);
        case "setReadOnly": case "setAutoCommit": case "setTransactionIsolation": case "rollback": case "commit": case "close":
          return note(method, arguments);
        default: return Unruly.class;
      }
    });
  }

  static PreparedStatement statement(String sql) {
    CountDownLatch cancelled = new CountDownLatch(1);
    return fake(PreparedStatement.class, (method, arguments) -> {
      switch (method) {
        case "executeQuery": return run(sql, cancelled);
        case "cancel":
          note(method, null); // First, since the woken statement lets the test read the calls.
          cancelled.countDown();
          return null;
        case "setQueryTimeout": return (int) arguments[0] > 0 ? note(method, null) : null;
        case "setFetchSize": return Unruly.class;
        default: return null;
      }
    });
  }

  static ResultSet run(String sql, CountDownLatch cancelled) throws Exception {
    switch (sql) {
      case "calls":
        List<String> calls = new ArrayList<>(CALLS);
        return rows(calls.size(), calls::get);
      case "property": return rows(1, i -> System.getProperty("secret"));
      case "pid": return rows(1, i -> "" + ProcessHandle.current().pid());
      case "count": return rows(100_000, String::valueOf);
      case "endless": return rows(Integer.MAX_VALUE, i -> { CALLS.add("row"); return "x".repeat(10_000); });
      case "bad value": case "lost": return rows(1, i -> sql);
      case "print":
        System.out.println("a banner");
        return rows(1, i -> "" + read());
      case "print natively":
        new FileOutputStream(FileDescriptor.out).write("a banner from native code\n".getBytes());
        return rows(0, null);
      case "wait":
        note("wait", null);
        cancelled.await();
        throw new SQLException("cancelled");
      case "hang":
        note("hang", null);
        new CountDownLatch(1).await();
        return null;
      case "overflow": throw new StackOverflowError();
      case "exit":
        System.exit(7);
        return null;
      case "leak":
        for (List<byte[]> kept = new ArrayList<>(); ;) {
          kept.add(new byte[1 << 20]);
        }
      default: throw new SQLException("no such statement", "42000", 17);
    }
  }

  static int read() {
    try {
      return System.in.read();
    } catch (IOException e) {
      return 0;
    }
  }

  static ResultSet rows(int count, IntFunction<String> value) {
    ResultSetMetaData columns = fake(ResultSetMetaData.class, (method, arguments) ->
        method.endsWith("Label") || method.endsWith("Name") ? "v" : (Object) 1);
    int[] row = {-1};
    return fake(ResultSet.class, (method, arguments) -> {
      switch (method) {
        case "getMetaData": return columns;
        case "next": return ++row[0] < count;
        case "wasNull": return true;
        case "getString":
          String text = value.apply(row[0]);
          if ("bad value".equals(text)) {
            throw new SQLDataException("out of range");
          }
          if ("lost".equals(text)) {
            throw new SQLException("cannot read", new IOException("reset"));
          }
          return text;
        default: return null;
      }
    });
  }

  @Override public boolean acceptsURL(String url) { return url.startsWith("jdbc:unruly:"); }
  @Override public DriverPropertyInfo[] getPropertyInfo(String url, Properties properties) { return null; }
  @Override public int getMajorVersion() { return 1; }
  @Override public int getMinorVersion() { return 0; }
  @Override public boolean jdbcCompliant() { return false; }
  @Override public Logger getParentLogger() { return null; }
}
