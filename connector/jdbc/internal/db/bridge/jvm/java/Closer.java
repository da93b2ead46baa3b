package tidemark;

import java.util.concurrent.atomic.AtomicInteger;

/** Ends sessions, by ever harsher means. Any call into a driver may hang, so each has a thread of its own. */
final class Closer {
  /** So many sessions that will not end hold too many of the servers' connections. Only a new process frees those. */
  static final int MOST_STUCK = 32;

  private static final int CANCELS = 4;
  private static final long CANCEL_MILLIS = 400;
  private static final long ABORT_MILLIS = 1000;

  private final AtomicInteger stuck = new AtomicInteger();
  private final Runnable giveUp;

  Closer(Runnable giveUp) {
    this.giveUp = giveUp;
  }

  /** Runs done when the session, which may be null, has ended or is left to itself. */
  void close(Session session, Runnable done) {
    if (session == null) {
      done.run();
      return;
    }
    new Thread(() -> {
      try {
        boolean ended = stop(session);
        done.run();
        if (!ended) {
          abandon(session);
        }
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
      }
    }).start();
  }

  private static boolean stop(Session session) throws InterruptedException {
    session.end();
    // A statement that has not reached the server yet misses the first.
    for (int i = 0; i < CANCELS; i++) {
      new Thread(session::cancel).start();
      if (session.awaitEnd(CANCEL_MILLIS)) {
        return true;
      }
    }
    new Thread(session::abort).start();
    return session.awaitEnd(ABORT_MILLIS);
  }

  private void abandon(Session session) throws InterruptedException {
    if (stuck.incrementAndGet() >= MOST_STUCK) {
      giveUp.run();
    }
    session.awaitEnd(Long.MAX_VALUE);
    stuck.decrementAndGet();
  }
}
