package tidemark;

/** The numbers that both sides know. protocol.go explains them. */
final class Protocol {
  static final int START = 1;
  static final int PING = 2;
  static final int CONNECT = 3;
  static final int QUERY = 4;
  static final int DESCRIBE = 5;
  static final int LIST = 6;
  static final int FETCH = 7;
  static final int CLOSE = 8;

  static final int DONE = 1;
  static final int FAULT = 2;
  static final int CLOSED = 3;

  static final int NULL = 0;
  static final int NUMBER = 1;
  static final int BYTES = 2;
  static final int MOMENT = 3;
  static final int UNREADABLE = 4;
  static final int OVERSIZED = 5;

  static final int OTHER_FAULT = 0;
  static final int PASSING_FAULT = 1;
  static final int LASTING_FAULT = 2;
  static final int NO_DRIVER = 3;
  static final int UNSUPPORTED = 4;

  static final int EXIT_STUCK = 4;

  private Protocol() {
  }
}
