import java.io.*;
import java.nio.ByteBuffer;
import java.util.*;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.runtime.standalone.StandaloneConfig;
import org.apache.kafka.connect.storage.FileOffsetBackingStore;

/**
 * Drives a standalone worker's store on the file args[0]. Each line is "get KEY" or "set VALUE KEY...",
 * in hexadecimal or "null", and is answered with the value that the last key then has.
 *
 * <p>java.offsets was written by this program with Apache Kafka 4.1.2.
 */
public class Offsets {
    static ByteBuffer decode(String hex) {
        return hex.equals("null") ? null : ByteBuffer.wrap(HexFormat.of().parseHex(hex));
    }

    public static void main(String[] args) throws Exception {
        var converter = new JsonConverter();
        converter.configure(Map.of("schemas.enable", "false"), true);
        var store = new FileOffsetBackingStore(converter);
        var json = JsonConverter.class.getName();
        store.configure(new StandaloneConfig(Map.of("offset.storage.file.filename", args[0],
            "bootstrap.servers", "localhost:9092", "key.converter", json, "value.converter", json)));
        store.start();
        try {
            for (var line : new BufferedReader(new InputStreamReader(System.in)).lines().toList()) {
                var words = line.split(" ");
                if (words[0].equals("set")) {
                    var entries = new HashMap<ByteBuffer, ByteBuffer>();
                    var value = decode(words[1]);
                    for (int i = 2; i < words.length; i++) entries.put(decode(words[i]), value);
                    store.set(entries, null).get();
                }
                var key = decode(words[words.length - 1]);
                var value = store.get(Collections.singleton(key)).get().get(key);
                System.out.println(value == null ? "null" : HexFormat.of().formatHex(value.array()));
            }
        } finally {
            store.stop();
        }
    }
}
