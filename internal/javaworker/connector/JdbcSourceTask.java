package io.confluent.connect.jdbc.source;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.SourceTask;

/** Sends one row each time it starts: the one whose id follows the stored offset. */
public class JdbcSourceTask extends SourceTask {
    private static final Schema ROW = SchemaBuilder.struct().field("id", Schema.INT64_SCHEMA).build();

    private Map<String, String> settings;
    private boolean sent;

    @Override
    public void start(Map<String, String> settings) {
        this.settings = settings;
    }

    @Override
    public List<SourceRecord> poll() throws InterruptedException {
        if (sent) {
            Thread.sleep(50);
            return null;
        }
        sent = true;
        String table = settings.get("table.whitelist");
        // Offsets are found by the bytes of their key, so the members must come in a HashMap's order.
        Map<String, String> partition = new HashMap<>();
        partition.put("protocol", "1");
        partition.put("table", table);
        Map<String, Object> stored = context.offsetStorageReader().offset(partition);
        long id = stored == null ? 1 : (Long) stored.get("incrementing") + 1;
        String topic = settings.get("topic.prefix") + table.substring(table.lastIndexOf('.') + 1);
        return List.of(new SourceRecord(partition, Map.of("incrementing", id), topic, ROW, new Struct(ROW).put("id", id)));
    }

    @Override
    public void stop() {}

    @Override
    public String version() {
        return "1.0.0";
    }
}
