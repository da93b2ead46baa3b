import java.io.*;
import java.util.*;
import java.util.regex.*;

/** Answers "PATTERN,REPLACEMENT,TEXT", in hexadecimal, with whether it all matches and its replaceFirst. */
public class Regex {
    static String decode(String hex) throws IOException {
        return new String(HexFormat.of().parseHex(hex), "UTF-8");
    }

    public static void main(String[] args) throws Exception {
        var out = new StringBuilder();
        for (var line : new BufferedReader(new InputStreamReader(System.in)).lines().toList()) {
            var w = line.split(",", -1);
            try {
                var m = Pattern.compile(decode(w[0])).matcher(decode(w[2]));
                out.append(m.matches() + " " + HexFormat.of().formatHex(m.replaceFirst(decode(w[1])).getBytes("UTF-8")) + "\n");
            } catch (IllegalArgumentException | IndexOutOfBoundsException e) {
                out.append("error\n");
            }
        }
        System.out.print(out);
    }
}
