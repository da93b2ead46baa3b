import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.PrintWriter;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.Channels;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.sql.Timestamp;
import java.sql.Types;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;

/**
 * Serves one JDBC connection to each client of a Unix socket. A request and its answer are one line
 * each, of fields in Base64 between tabs, with "-" for null.
 */
public final class Admin {
    private Connection connection;

    public static void main(String[] args) throws IOException {
        ServerSocketChannel listener = ServerSocketChannel.open(StandardProtocolFamily.UNIX);
        listener.bind(UnixDomainSocketAddress.of(args[0]));
        while (true) {
            SocketChannel client = listener.accept();
            new Thread(() -> new Admin().serve(client)).start();
        }
    }

    private void serve(SocketChannel client) {
        try (client) {
            BufferedReader in = new BufferedReader(Channels.newReader(client, UTF_8));
            PrintWriter out = new PrintWriter(Channels.newWriter(client, UTF_8), true);
            for (String line = in.readLine(); line != null; line = in.readLine()) {
                out.println(encode(answer(decode(line))));
            }
        } catch (IOException e) {
            e.printStackTrace();
        } finally {
            answer(List.of("close"));
        }
    }

    private List<String> answer(List<String> request) {
        List<String> answer = new ArrayList<>(List.of("ok"));
        try {
            switch (request.get(0)) {
                case "open" -> connection = DriverManager.getConnection(request.get(1), request.get(2), request.get(3));
                case "valid" -> answer.add(String.valueOf(connection.isValid(10)));
                case "begin" -> connection.setAutoCommit(false);
                case "commit" -> {
                    connection.commit();
                    connection.setAutoCommit(true);
                }
                case "rollback" -> {
                    connection.rollback();
                    connection.setAutoCommit(true);
                }
                case "run" -> run(request.get(1), request.subList(2, request.size()), answer);
                case "close" -> close();
                default -> throw new IllegalArgumentException(request.get(0));
            }
            return answer;
        } catch (SQLException e) {
            return List.of("error", e.getMessage() + " (SQLSTATE " + e.getSQLState() + ")");
        } catch (RuntimeException e) {
            return List.of("error", e.toString());
        }
    }

    private void close() throws SQLException {
        try (Connection closing = connection) {
            connection = null;
            // Oracle would commit an open transaction, and Derby would refuse to close.
            if (closing != null && !closing.getAutoCommit()) {
                closing.rollback();
            }
        }
    }

    /** Adds the number of changed rows, the number of columns, their names, and then every value. */
    private void run(String sql, List<String> arguments, List<String> answer) throws SQLException {
        if (arguments.isEmpty()) {
            try (Statement statement = connection.createStatement()) {
                report(statement, statement.execute(sql), answer);
            }
            return;
        }
        try (PreparedStatement statement = connection.prepareStatement(sql)) {
            for (int i = 0; i < arguments.size(); i++) {
                statement.setObject(i + 1, argument(arguments.get(i)));
            }
            report(statement, statement.execute(), answer);
        }
    }

    /** The first letter of an argument gives its type. */
    private static Object argument(String field) {
        if (field == null) {
            return null;
        }
        String text = field.substring(1);
        return switch (field.charAt(0)) {
            case 'i' -> Long.valueOf(text);
            case 'f' -> Double.valueOf(text);
            case 'b' -> Boolean.valueOf(text);
            case 'x' -> HexFormat.of().parseHex(text);
            case 't' -> Timestamp.valueOf(text);
            default -> text;
        };
    }

    private static void report(Statement statement, boolean hasRows, List<String> answer) throws SQLException {
        if (!hasRows) {
            answer.add(String.valueOf(statement.getUpdateCount()));
            answer.add("0");
            return;
        }
        ResultSet rows = statement.getResultSet();
        int[] types = new int[rows.getMetaData().getColumnCount()];
        answer.add("0");
        answer.add(String.valueOf(types.length));
        for (int i = 0; i < types.length; i++) {
            types[i] = rows.getMetaData().getColumnType(i + 1);
            answer.add(rows.getMetaData().getColumnLabel(i + 1));
        }
        while (rows.next()) {
            for (int i = 0; i < types.length; i++) {
                answer.add(text(rows, i + 1, types[i]));
            }
        }
    }

    private static String text(ResultSet rows, int column, int type) throws SQLException {
        boolean binary = type == Types.BINARY || type == Types.VARBINARY || type == Types.LONGVARBINARY || type == Types.BLOB;
        if (!binary) {
            return rows.getString(column);
        }
        byte[] bytes = rows.getBytes(column);
        return bytes == null ? null : HexFormat.of().formatHex(bytes);
    }

    private static List<String> decode(String line) {
        List<String> fields = new ArrayList<>();
        for (String field : line.split("\t", -1)) {
            fields.add(field.equals("-") ? null : new String(Base64.getDecoder().decode(field), UTF_8));
        }
        return fields;
    }

    private static String encode(List<String> values) {
        List<String> fields = new ArrayList<>();
        for (String value : values) {
            fields.add(value == null ? "-" : Base64.getEncoder().encodeToString(value.getBytes(UTF_8)));
        }
        return String.join("\t", fields);
    }
}
