import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.Map;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.storage.HeaderConverter;

/** Reads lines of class, character set and JSON envelope in hex, and prints what the class writes. */
public class Convert {
    public static void main(String[] args) throws Exception {
        JsonConverter json = new JsonConverter();
        json.configure(Map.of(), false);
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = in.readLine()) != null; ) {
            String[] parts = line.split(" ");
            SchemaAndValue given = json.toConnectData("t", HexFormat.of().parseHex(parts[2]));
            HeaderConverter converter = (HeaderConverter) Class.forName(parts[0]).getConstructor().newInstance();
            converter.configure(new HashMap<>(Map.of("converter.type", "header", "converter.encoding", parts[1])));
            String result;
            try {
                byte[] written = converter.fromConnectHeader("t", "h", given.schema(), given.value());
                result = written == null ? "null" : HexFormat.of().formatHex(written);
            } catch (RuntimeException e) {
                result = "error";
            }
            System.out.println("=" + result);
        }
    }
}
