package io.confluent.connect.jdbc;

import io.confluent.connect.jdbc.source.JdbcSourceTask;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.config.ConfigDef.Importance;
import org.apache.kafka.common.config.ConfigDef.Type;
import org.apache.kafka.common.config.ConfigDef.ValidString;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.source.SourceConnector;

/** A stand-in that has the JDBC source's class name and a few of its keys. */
public class JdbcSourceConnector extends SourceConnector {
    private Map<String, String> settings;

    @Override
    public ConfigDef config() {
        return new ConfigDef()
            .define("connection.url", Type.STRING, Importance.HIGH, "MySQL or SQLite.")
            .define("connection.password", Type.PASSWORD, null, Importance.HIGH, "The password.")
            .define("connection.backoff.ms", Type.LONG, 10000L, Importance.LOW, "Not used.")
            .define("mode", Type.STRING, ConfigDef.NO_DEFAULT_VALUE, ValidString.in("bulk", "incrementing", "timestamp", "timestamp+incrementing"), Importance.HIGH, "Bulk is read as incrementing.")
            .define("poll.interval.ms", Type.LONG, 5000L, Importance.MEDIUM, "The pause after a poll.")
            .define("validate.non.null", Type.BOOLEAN, true, Importance.LOW, "Not used.")
            .define("table.whitelist", Type.LIST, "", Importance.MEDIUM, "The tables.")
            .define("topic.prefix", Type.STRING, "", Importance.HIGH, "Goes before the table's name.");
    }

    @Override
    public void start(Map<String, String> settings) {
        this.settings = settings;
    }

    @Override
    public List<Map<String, String>> taskConfigs(int most) {
        Map<String, String> task = new HashMap<>(settings);
        task.put("tables", settings.get("table.whitelist"));
        return List.of(task);
    }

    @Override
    public Class<? extends Task> taskClass() {
        return JdbcSourceTask.class;
    }

    @Override
    public void stop() {}

    @Override
    public String version() {
        return "1.0.0";
    }
}
