package tidemark;

import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;

/** The way back to the worker, which all sessions share. */
final class Replies {
  private final OutputStream out;

  Replies(OutputStream out) {
    this.out = out;
  }

  synchronized void send(Reply reply) {
    try {
      reply.writeTo(out);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
