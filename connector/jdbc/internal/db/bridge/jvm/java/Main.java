package tidemark;

import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.sql.DriverManager;
import java.util.HashMap;
import java.util.Map;

/**
 * Runs JDBC calls for the worker that started it. It decides nothing: the worker writes the SQL, and
 * says how each column is to be read. The frames are described in frame.go.
 */
public final class Main {
  private static final int LOGIN_SECONDS = 40;

  private final Replies replies;
  private final Drivers drivers = new Drivers();
  private final Closer closer = new Closer(() -> Runtime.getRuntime().halt(Protocol.EXIT_STUCK));
  private final Map<Long, Session> sessions = new HashMap<>();

  Main(Replies replies) {
    this.replies = replies;
  }

  /** Serves the worker until it closes standard input. */
  public static void main(String[] args) {
    DataInputStream requests = new DataInputStream(new BufferedInputStream(new FileInputStream(FileDescriptor.in)));
    Replies replies = new Replies(new FileOutputStream(FileDescriptor.out));
    // A driver that prints or prompts must not touch the frames.
    System.setOut(System.err);
    System.setIn(InputStream.nullInputStream());
    DriverManager.setLoginTimeout(LOGIN_SECONDS);
    try {
      Main main = new Main(replies);
      while (true) {
        main.dispatch(Request.read(requests));
      }
    } catch (IOException workerHasGone) {
      Runtime.getRuntime().halt(0);
    } finally {
      // Not exit, which would wait for the drivers' hooks.
      Runtime.getRuntime().halt(1);
    }
  }

  /** Never waits for a driver, so an unanswered ping means that the whole machine hangs. */
  void dispatch(Request request) {
    switch (request.type()) {
      case Protocol.START:
        request.properties().forEach(System.getProperties()::put);
        replies.send(new Reply(Protocol.DONE, request.session()));
        break;
      case Protocol.PING:
        replies.send(new Reply(Protocol.DONE, request.session()));
        break;
      case Protocol.CLOSE:
        closer.close(sessions.remove(request.session()), () -> replies.send(new Reply(Protocol.CLOSED, request.session())));
        break;
      default:
        sessions.computeIfAbsent(request.session(), id -> new Session(drivers, replies)).submit(request);
    }
  }
}
