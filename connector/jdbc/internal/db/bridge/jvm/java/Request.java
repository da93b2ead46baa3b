package tidemark;

import java.io.DataInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import java.util.function.Supplier;

/** A frame from the worker. Its fields are read in order. */
final class Request {
  private final ByteBuffer data;
  private final int type;
  private final long session;

  Request(byte[] frame) {
    data = ByteBuffer.wrap(frame);
    type = data.get();
    session = unsigned();
  }

  static Request read(DataInputStream in) throws IOException {
    byte[] frame = new byte[in.readInt()];
    in.readFully(frame);
    return new Request(frame);
  }

  int type() {
    return type;
  }

  long session() {
    return session;
  }

  long unsigned() {
    long value = 0;
    for (int shift = 0; ; shift += 7) {
      byte part = data.get();
      value |= (part & 0x7fL) << shift;
      if (part >= 0) {
        return value;
      }
    }
  }

  int integer() {
    long zigzag = unsigned();
    return Math.toIntExact((zigzag >>> 1) ^ -(zigzag & 1));
  }

  byte[] bytes() {
    byte[] value = new byte[Math.toIntExact(unsigned())];
    data.get(value);
    return value;
  }

  String text() {
    return new String(bytes(), StandardCharsets.UTF_8);
  }

  boolean flag() {
    return data.get() != 0;
  }

  String textOrNull() {
    return flag() ? text() : null;
  }

  <T> List<T> list(Supplier<T> item) {
    List<T> items = new ArrayList<>();
    for (long left = unsigned(); left > 0; left--) {
      items.add(item.get());
    }
    return items;
  }

  Properties properties() {
    Properties properties = new Properties();
    for (long left = unsigned(); left > 0; left--) {
      properties.setProperty(text(), text());
    }
    return properties;
  }
}
