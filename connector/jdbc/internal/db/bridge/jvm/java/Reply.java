package tidemark;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;

/** A frame for the worker, as it is being written. */
final class Reply {
  private static final int LONGEST_VARINT = 10;

  private byte[] data = new byte[256];
  private int size = Integer.BYTES;

  Reply(int type, long session) {
    tag(type);
    unsigned(session);
  }

  int type() {
    return data[Integer.BYTES];
  }

  int size() {
    return size;
  }

  void reserve(int more) {
    if (data.length - size < more) {
      data = Arrays.copyOf(data, Math.max(Math.addExact(size, more), size + size / 2));
    }
  }

  void tag(int value) {
    reserve(1);
    data[size++] = (byte) value;
  }

  void flag(boolean value) {
    tag(value ? 1 : 0);
  }

  void unsigned(long value) {
    reserve(LONGEST_VARINT);
    long rest = value;
    while ((rest & ~0x7fL) != 0) {
      data[size++] = (byte) (rest | 0x80);
      rest >>>= 7;
    }
    data[size++] = (byte) rest;
  }

  void signed(long value) {
    unsigned((value << 1) ^ (value >> 63));
  }

  void bytes(byte[] value) {
    unsigned(value.length);
    reserve(value.length);
    System.arraycopy(value, 0, data, size, value.length);
    size += value.length;
  }

  /** Writes null as the empty text. */
  void text(String value) {
    bytes(value == null ? new byte[0] : value.getBytes(StandardCharsets.UTF_8));
  }

  void writeTo(OutputStream out) throws IOException {
    ByteBuffer.wrap(data).putInt(size - Integer.BYTES);
    out.write(data, 0, size);
  }
}
