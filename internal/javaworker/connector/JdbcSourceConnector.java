package io.confluent.connect.jdbc;

import io.confluent.connect.jdbc.source.JdbcSourceTask;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.config.ConfigDef.Importance;
import org.apache.kafka.common.config.ConfigDef.Type;
import org.apache.kafka.common.config.ConfigDef.ValidString;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.source.SourceConnector;

/** A stand-in that has the JDBC source's class name and a few of its keys, and reads no database. */
public class JdbcSourceConnector extends SourceConnector {
    private Map<String, String> settings;

    @Override
    public ConfigDef config() {
        return new ConfigDef()
            .define("connection.url", Type.STRING, Importance.HIGH, "Not opened.")
            .define("connection.password", Type.PASSWORD, null, Importance.HIGH, "Not used.")
            .define("connection.backoff.ms", Type.LONG, 10000L, Importance.LOW, "Not used.")
            .define("mode", Type.STRING, "", ValidString.in("", "bulk", "incrementing"), Importance.HIGH, "Not used.")
            .define("poll.interval.ms", Type.INT, 5000, Importance.MEDIUM, "Not used.")
            .define("validate.non.null", Type.BOOLEAN, true, Importance.LOW, "Not used.")
            .define("table.whitelist", Type.LIST, "", Importance.MEDIUM, "One table.")
            .define("topic.prefix", Type.STRING, "", Importance.HIGH, "Goes before the table's name.");
    }

    @Override
    public void start(Map<String, String> settings) {
        this.settings = settings;
    }

    @Override
    public List<Map<String, String>> taskConfigs(int most) {
        return List.of(settings);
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
