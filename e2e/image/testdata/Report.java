import java.net.InetAddress;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyPairGenerator;
import java.security.KeyStore;
import java.util.Arrays;
import javax.net.ssl.TrustManagerFactory;
import javax.net.ssl.X509TrustManager;

/** Prints what a JDBC driver finds when it uses the parts of Java that depend on the image. */
public class Report {
    public static void main(String[] args) throws Exception {
        TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
        trust.init((KeyStore) null);
        X509TrustManager manager = (X509TrustManager) trust.getTrustManagers()[0];
        System.out.println("roots " + manager.getAcceptedIssuers().length);
        System.out.println("key " + KeyPairGenerator.getInstance("EC").generateKeyPair().getPublic().getAlgorithm());
        System.out.println("address " + InetAddress.getByName("database.test").getHostAddress());
        System.out.println("EBCDIC " + Arrays.toString("A".getBytes(Charset.forName("IBM1047"))));
        Path temporary = Files.createTempFile("z\u00fcrich", null);
        System.out.println("temporary " + temporary.getParent());
    }
}
