package io.confluent.connect.jdbc.source;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Instant;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.Date;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.data.Timestamp;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.SourceTask;

/** Polls tables by their column id, a timestamp or both, and sends id and at. Its offsets are the JDBC source's. */
public class JdbcSourceTask extends SourceTask {
    private static final Schema ROW = SchemaBuilder.struct().field("id", Schema.INT64_SCHEMA).build();
    private static final Schema DATED = SchemaBuilder.struct().field("id", Schema.INT64_SCHEMA).field("at", Timestamp.SCHEMA).build();

    private final Map<String, Map<String, Object>> offsets = new HashMap<>();
    private Map<String, String> settings;
    private Connection connection;

    @Override
    public void start(Map<String, String> settings) {
        this.settings = settings;
    }

    @Override
    public List<SourceRecord> poll() throws InterruptedException {
        Thread.sleep(50);
        List<SourceRecord> records = new ArrayList<>();
        try {
            if (connection == null) {
                connection = DriverManager.getConnection(
                    settings.get("connection.url"), settings.get("connection.user"), settings.get("connection.password"));
            }
            for (String name : settings.get("tables").replaceAll("[`\"]", "").split(",")) {
                read(name.substring(name.lastIndexOf('.') + 1), records);
            }
        } catch (SQLException e) {
            throw new ConnectException(e);
        }
        return records;
    }

    private void read(String table, List<SourceRecord> records) throws SQLException {
        // Offsets are found by the bytes of their key, so the members must come in a HashMap's order.
        Map<String, String> partition = new HashMap<>();
        partition.put("protocol", "1");
        partition.put("table", connection.getCatalog() == null ? table : connection.getCatalog() + "." + table);
        Map<String, Object> from = offsets.computeIfAbsent(table, t -> {
            Map<String, Object> stored = context.offsetStorageReader().offset(partition);
            return stored == null ? Map.of() : stored;
        });
        String at = settings.get("mode").startsWith("timestamp") ? settings.get("timestamp.column.name") : null;
        String rest = at == null ? " WHERE id > ? ORDER BY id" : " WHERE id > ? AND @ = ? OR @ > ? ORDER BY @, id".replace("@", at);
        boolean counts = !settings.get("mode").equals("timestamp");
        try (PreparedStatement statement = connection.prepareStatement("SELECT * FROM " + table + rest)) {
            statement.setLong(1, counts ? (Long) from.getOrDefault("incrementing", -1L) : Long.MAX_VALUE);
            if (at != null) {
                LocalDateTime after = LocalDateTime.ofEpochSecond((Long) from.getOrDefault("timestamp", 0L) / 1000,
                    ((Number) from.getOrDefault("timestamp_nanos", 0L)).intValue(), ZoneOffset.UTC);
                statement.setObject(2, after);
                statement.setObject(3, after);
            }
            for (ResultSet rows = statement.executeQuery(); rows.next(); ) {
                Map<String, Object> offset = new HashMap<>(counts ? Map.of("incrementing", rows.getLong("id")) : Map.of());
                if (at != null) {
                    Instant stamp = rows.getObject(at, LocalDateTime.class).toInstant(ZoneOffset.UTC);
                    offset.put("timestamp", stamp.toEpochMilli());
                    offset.put("timestamp_nanos", (long) stamp.getNano());
                }
                offsets.put(table, offset);
                Struct row = value(rows);
                records.add(new SourceRecord(partition, offset, settings.get("topic.prefix") + table, row.schema(), row));
            }
        }
    }

    private static Struct value(ResultSet rows) throws SQLException {
        if (rows.getMetaData().getColumnCount() < 2 || !rows.getMetaData().getColumnName(2).equals("at")) {
            return new Struct(ROW).put("id", rows.getLong("id"));
        }
        Instant at = rows.getObject("at", LocalDateTime.class).toInstant(ZoneOffset.UTC);
        return new Struct(DATED).put("id", rows.getLong("id")).put("at", Date.from(at));
    }

    @Override
    public void stop() {
        try {
            if (connection != null) {
                connection.close();
            }
        } catch (SQLException e) {
            throw new ConnectException(e);
        }
    }

    @Override
    public String version() {
        return "1.0.0";
    }
}
