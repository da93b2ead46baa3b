package tidemark;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.sink.SinkConnector;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;

/** Writes a line to the file named by "file" for each thing that happens to its task: start, record, close and stop. */
public class DiarySink extends SinkConnector {
    private Map<String, String> settings;

    @Override
    public ConfigDef config() {
        return new ConfigDef();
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
        return Writer.class;
    }

    @Override
    public void stop() {}

    @Override
    public String version() {
        return "1.0.0";
    }

    public static class Writer extends SinkTask {
        private Path file;

        @Override
        public void start(Map<String, String> settings) {
            file = Path.of(settings.get("file"));
            write("start\n");
        }

        @Override
        public void put(Collection<SinkRecord> records) {
            write("record\n".repeat(records.size()));
        }

        @Override
        public void close(Collection<TopicPartition> partitions) {
            write("close\n");
        }

        @Override
        public void stop() {
            write("stop\n");
        }

        @Override
        public String version() {
            return "1.0.0";
        }

        private void write(String text) {
            try {
                Files.writeString(file, text, StandardOpenOption.CREATE, StandardOpenOption.APPEND);
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }
}
