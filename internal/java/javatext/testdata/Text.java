import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.*;
import java.math.*;
import java.util.HexFormat;

/** Answers each line, a kind and its arguments, with Java's text for that value. */
public class Text {
    public static void main(String[] args) throws Exception {
        var out = new StringBuilder();
        var json = new ObjectMapper();
        for (var line : new BufferedReader(new InputStreamReader(System.in)).lines().toList()) {
            var w = line.split(" ");
            out.append(switch (w[0]) {
                case "double" -> Double.longBitsToDouble(Long.parseUnsignedLong(w[1]));
                case "float" -> Float.valueOf(Float.intBitsToFloat(Integer.parseUnsignedInt(w[1]))).toString();
                case "decimal" -> new BigDecimal(new BigInteger(HexFormat.of().parseHex(w[1])), Integer.parseInt(w[2]));
                case "timestamp" -> new java.sql.Timestamp(Long.parseLong(w[1]));
                case "date" -> new java.sql.Date(Long.parseLong(w[1]) * 86400000);
                case "time" -> new java.sql.Time(Long.parseLong(w[1]));
                case "json" -> new String(json.writeValueAsBytes(new String(HexFormat.of().parseHex(w[1]), "UTF-8")), "UTF-8");
                default -> Runtime.version().feature();
            }).append('\n');
        }
        System.out.print(out);
    }
}
