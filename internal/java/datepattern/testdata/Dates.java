import java.io.*;
import java.text.*;
import java.util.*;

/** Answers "format|PATTERN|MILLIS" and "parse|PATTERN|TEXT" with SimpleDateFormat, less its Julian dates. */
public class Dates {
    public static void main(String[] args) throws Exception {
        var out = new StringBuilder();
        for (var line : new BufferedReader(new InputStreamReader(System.in)).lines().toList()) {
            var w = line.split("\\|", -1);
            try {
                var format = new SimpleDateFormat(w[1]);
                ((GregorianCalendar) format.getCalendar()).setGregorianChange(new Date(Long.MIN_VALUE));
                out.append(w[0].equals("format") ? format.format(new Date(Long.parseLong(w[2]))) : format.parse(w[2]).getTime());
            } catch (IllegalArgumentException | ParseException e) {
                out.append("error");
            }
            out.append('\n');
        }
        System.out.print(out);
    }
}
