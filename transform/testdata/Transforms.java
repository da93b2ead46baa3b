import com.fasterxml.jackson.databind.*;
import java.io.*;
import java.util.*;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.storage.SimpleHeaderConverter;
import org.apache.kafka.connect.transforms.Transformation;
import org.apache.kafka.connect.transforms.predicates.Predicate;

/**
 * Runs Apache Kafka's transforms. Each line holds a connector's settings and one record, its key and
 * value as JsonConverter writes them. The answer is the resulting record, "dropped" or "error".
 */
public class Transforms {
    static final JsonConverter JSON = new JsonConverter();

    static Map<String, String> under(JsonNode settings, String prefix) {
        var found = new HashMap<String, String>();
        settings.fieldNames().forEachRemaining(key -> {
            if (key.startsWith(prefix)) found.put(key.substring(prefix.length()), settings.get(key).asText());
        });
        return found;
    }

    @SuppressWarnings("unchecked")
    static <T> T create(Map<String, String> settings) throws Exception {
        return (T) Class.forName(settings.get("type")).getConstructor().newInstance();
    }

    static String text(byte[] bytes) throws IOException {
        return bytes == null ? "<null>" : new String(bytes, "UTF-8");
    }

    static String answer(JsonNode question) throws Exception {
        var settings = question.get("settings");
        var key = JSON.toConnectData("", question.get("key").binaryValue());
        var value = JSON.toConnectData("", question.get("value").binaryValue());
        var timestamp = question.get("timestamp").isNull() ? null : (Long) question.get("timestamp").asLong();
        var record = new SourceRecord(null, null, question.get("topic").asText(), null,
            key.schema(), key.value(), value.schema(), value.value(), timestamp);
        for (var alias : settings.get("transforms").asText().split(",")) {
            var own = under(settings, "transforms." + alias + ".");
            Transformation<SourceRecord> transform = create(own);
            transform.configure(own);
            if (own.containsKey("predicate")) {
                var its = under(settings, "predicates." + own.get("predicate") + ".");
                Predicate<SourceRecord> predicate = create(its);
                predicate.configure(its);
                if (predicate.test(record) == Boolean.parseBoolean(own.get("negate"))) continue;
            }
            record = transform.apply(record);
            if (record == null) return "dropped";
        }
        var out = new StringBuilder(record.topic());
        for (var h : record.headers()) {
            out.append(" " + h.key() + "=" + text(new SimpleHeaderConverter().fromConnectHeader("", h.key(), h.schema(), h.value())));
        }
        return out + " " + text(JSON.fromConnectData("", record.keySchema(), record.key()))
            + " " + text(JSON.fromConnectData("", record.valueSchema(), record.value()));
    }

    public static void main(String[] args) throws Exception {
        JSON.configure(Map.of(), false);
        var mapper = new ObjectMapper();
        for (var line : new BufferedReader(new InputStreamReader(System.in)).lines().toList()) {
            var question = mapper.readTree(line);
            try {
                System.out.println(answer(question));
            } catch (RuntimeException e) {
                System.out.println("error");
            }
        }
    }
}
