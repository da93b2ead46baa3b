package core

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/registry"
	"github.com/tidemark/tidemark/internal/test/harness"
	"github.com/tidemark/tidemark/internal/test/testrig"
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// prefixed returns client properties as pairs, with a prefix before each key.
func prefixed(prefix string, properties map[string]string) (pairs []string) {
	for key, value := range properties {
		pairs = append(pairs, prefix+key, value)
	}
	return pairs
}

// shown returns all that a worker shows of a connector, other than its configuration.
func (s *site) shown(t *testing.T, name string) string {
	text := s.Log()
	for _, path := range []string{"/connectors/" + name + "/status", "/connectors/" + name + "/progress", "/metrics"} {
		text += s.Call(t, 200, "GET", path, nil).Body
	}
	return text
}

func TestAWholeWorkerRunsOverSecuredConnections(t *testing.T) {
	t.Parallel()
	broker := testrig.StartSecureKafka(t)
	certificates, schemas := broker.Certificates, registry.New()
	const registryPassword = "registry-secret"
	open, guarded := httptest.NewServer(schemas), httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "connect" || password != registryPassword {
			http.Error(w, `{"error_code":401,"message":"Unauthorized"}`, http.StatusUnauthorized)
			return
		}
		schemas.ServeHTTP(w, r)
	}))
	guarded.TLS = certificates.ServerTLS(t)
	guarded.StartTLS()
	t.Cleanup(open.Close)
	t.Cleanup(guarded.Close)
	trust := certificates.TrustStore(t, "JKS")
	converter := func(password string) []string {
		return append(prefixed("value.converter.", map[string]string{"schema.registry.url": guarded.URL,
			"basic.auth.credentials.source": "USER_INFO", "basic.auth.user.info": "connect:" + password,
			"schema.registry.ssl.truststore.location": trust, "schema.registry.ssl.truststore.password": testrig.StorePassword}), "value.converter", avroConverter)
	}
	site := func(t *testing.T, client map[string]string) *site {
		return newSite(t, broker.Address(), open.URL, append(prefixed("", client), converter(registryPassword)...)...)
	}

	t.Run("SCRAM and PLAIN, with MySQL", func(t *testing.T) {
		t.Parallel()
		db := testrig.StartMySQL(t, testrig.TLS(certificates)).NewDatabase(t)
		mysql().createOrders(t, db, "orders", 2)
		s := site(t, broker.SASL("SCRAM-SHA-512", testrig.KafkaPassword))
		s.Settings = s.Settings.With(prefixed("producer.", broker.SASL("PLAIN", testrig.KafkaPassword))...)
		s.Start(t)
		verified := db.URL() + "?sslMode=VERIFY_IDENTITY&trustCertificateKeyStoreUrl=file:"
		c := byID(db).With("connection.url", verified+trust+"&trustCertificateKeyStorePassword="+testrig.StorePassword)
		s.Create(t, "orders", c)
		s.feed(t, c, "orders").awaitIDs(t, 1, 2)
		contains(t, s.refused(t, c.With("connection.url", verified+certificates.OtherCA)), "certificate", "unknown authority")

		tail := harness.Run(t, "tail", c["topic.prefix"]+"orders", "--exit", "--worker", harness.WriteFile(t, "worker.properties", s.Settings.Properties()))
		contains(t, tail.Stdout+tail.Stderr, `"item":"item 2"`)
		s.Create(t, "stranger", c.With(converter("wrong-secret")...))
		s.awaitError(t, "stranger", "401")
		lacks(t, s.shown(t, "stranger"), "wrong-secret", registryPassword, testrig.KafkaPassword, testrig.StorePassword, db.Password)
	})
	t.Run("mutual TLS, with PostgreSQL", func(t *testing.T) {
		t.Parallel()
		db := testrig.StartPostgres(t, testrig.TLS(certificates)).NewDatabase(t)
		postgres().createOrders(t, db, "orders", 2)
		s := site(t, broker.MutualTLS("PKCS12"))
		s.Start(t)
		verified := db.URL() + "?sslmode=verify-full&sslrootcert="
		c := byID(db).With("connection.url", verified+certificates.CA)
		s.Create(t, "orders", c)
		s.feed(t, c, "orders").awaitIDs(t, 1, 2)
		contains(t, s.refused(t, c.With("connection.url", verified+certificates.OtherCA)), "certificate", "unknown authority")
	})
	for name, trusted := range map[string]string{"root": certificates.CA, "intermediate": certificates.Intermediate, "own": certificates.OldCert} {
		t.Run("an old certificate, trusting the "+name+" one", func(t *testing.T) {
			t.Parallel()
			s, c := site(t, broker.Old(trusted)), byID(sqlite().orders(t, 2))
			s.Start(t)
			s.Create(t, "orders", c)
			s.feed(t, c, "orders").awaitIDs(t, 1, 2)
		})
	}
	t.Run("an old certificate of another issuer, or for another host", func(t *testing.T) {
		t.Parallel()
		byAddress := broker.Old(certificates.Intermediate)
		byAddress["bootstrap.servers"] = strings.Replace(byAddress["bootstrap.servers"], "localhost", "127.0.0.1", 1)
		for _, client := range []map[string]string{broker.Old(certificates.OtherCA), broker.Old(certificates.ServerCert), byAddress} {
			s := site(t, client)
			s.Launch(t)
			equal(t, "exit code", s.Wait(t), 3)
			contains(t, s.Log(), "certificate", "ssl.truststore.location")
			lacks(t, s.Log(), "ssl.ca.")
		}
	})
	t.Run("a JAAS value with backslashes at its line ends", func(t *testing.T) {
		t.Parallel()
		client := broker.SASL("PLAIN", testrig.KafkaPassword)
		s := site(t, client)
		s.Env = []string{"CONNECT_SASL_JAAS_CONFIG=" + strings.ReplaceAll(client["sasl.jaas.config"], " ", " \\\n")}
		s.Start(t)
	})
	t.Run("a broker with a wrong certificate, and a wrong password", func(t *testing.T) {
		t.Parallel()
		for cause, client := range map[string]map[string]string{"certificate": broker.Misnamed(), "authentication": broker.SASL("PLAIN", "wrong-secret")} {
			s := site(t, client)
			s.Launch(t)
			equal(t, "exit code", s.Wait(t), 3)
			contains(t, strings.ToLower(s.Log()), cause)
			lacks(t, s.Log(), "wrong-secret")
		}
	})
}

func TestProvidersSupplySecretsAndARotatedOneIsPickedUp(t *testing.T) {
	t.Parallel()
	db, secrets := postgres().orders(t, 1), t.TempDir()
	write := func(name, text string) {
		temporary := filepath.Join(secrets, ".new")
		if err := os.WriteFile(temporary, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := os.Rename(temporary, filepath.Join(secrets, name)); err != nil {
			t.Fatal(err)
		}
	}
	write("db.properties", "password="+db.Password)
	write("user", db.User+"\n")
	const provider = "org.apache.kafka.common.config.provider."
	s := newSite(t, testrig.Kafka(t), harness.Registry(t), "config.providers", "file,dir,env",
		"config.providers.file.class", provider+"FileConfigProvider", "config.providers.file.param.allowed.paths", secrets,
		"config.providers.dir.class", provider+"DirectoryConfigProvider", "config.providers.env.class", provider+"EnvVarConfigProvider")
	s.Env = []string{"SHOP_URL=" + db.URL()}
	s.Start(t)
	c := byID(db).With("connection.url", "${env:SHOP_URL}", "connection.user", "${dir:"+secrets+":user}",
		"connection.password", "${file:"+secrets+"/db.properties:password}", "connection.backoff.ms", "300")
	s.Create(t, "orders", c)
	f := s.feed(t, c, "orders")
	f.awaitIDs(t, 1)
	elsewhere := harness.WriteFile(t, "other.properties", "password=x")
	contains(t, s.refused(t, c.With("connection.password", "${file:"+elsewhere+":password}")), "connection.password: ", "allowed.paths")

	db.Exec(t, "ALTER ROLE "+db.User+" PASSWORD 'rotated-secret'")
	db.Exec(t, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = $1", db.User)
	s.awaitError(t, "orders", "login refused")
	addOrders(t, db, "orders", 2, 2)
	write("db.properties", "password=rotated-secret")
	f.awaitIDs(t, 1, 2)

	stored := s.Call(t, 200, "GET", "/connectors/orders/tasks", nil).Body
	for _, r := range harness.OpenTopic(t, s.kafka, s.Settings["config.storage.topic"]).Records(t) {
		stored += string(r.Value)
	}
	contains(t, stored, c["connection.password"])
	lacks(t, stored+s.shown(t, "orders"), db.Password, "rotated-secret")
}

func TestAPasswordInAURLIsNeverShown(t *testing.T) {
	t.Parallel()
	db, s := mysql().orders(t, 1), standalone(t, "log4j.root.loglevel", "DEBUG")
	proxy := testrig.StartProxy(t, db.Address())
	c := byID(db).With("connection.user", "", "connection.password", "", "connection.url", db.Via(proxy).URL()+"?user="+db.User+"&password="+url.QueryEscape(db.Password))
	s.Create(t, "orders", c)
	s.feed(t, c, "orders").awaitIDs(t, 1)
	proxy.Cut()
	s.awaitError(t, "orders", proxy.Address())
	lacks(t, s.shown(t, "orders"), db.Password)

	const secret = "Tr0ub4dor"
	for _, template := range []string{
		"jdbc:mysql://HOST/shop?user=a&password=SECRET", "jdbc:mysql://a:SECRET@HOST/shop", "jdbc:mysql://a:x/SECRET@HOST/shop",
		"jdbc:mysql://HOST/shop?password=%zzSECRET", "jdbc:mysql://HOST/shop;password=SECRET", "jdbc:mysql://HOST/shop&password=SECRET",
		"jdbc:postgresql:/HOST/shop?password=SECRET", "postgres://a:SECRET@HOST/shop", "a:SECRET@tcp(HOST)/shop",
		"jdbc:sqlserver://HOST;password=SECRET", "jdbc:oracle:thin:a/SECRET@HOST:shop", "jdbc:sqlite:/missing/shop.db?password=SECRET",
	} {
		bad := strings.NewReplacer("HOST", db.Address(), "SECRET", secret).Replace(template)
		lacks(t, s.refused(t, c.With("connection.url", bad)), secret)
	}
	lacks(t, s.refused(t, byID(db).With("query.masked", "SELECT nothing FROM WHERE '"+secret+"'")), secret)
	lacks(t, s.Log(), secret)
}

func TestAnOperatorCanBlockDriverProperties(t *testing.T) {
	t.Parallel()
	db, s := postgres().orders(t, 1), newSite(t, testrig.Kafka(t), harness.Registry(t))
	s.makeStandalone(t)
	s.Env = []string{"JDBC_CONNECTION_URL_BLOCKED_PARAMS=SSLMODE, password"}
	s.Start(t)
	contains(t, s.refused(t, byID(db).With("connection.url", db.URL()+"?sslmode=disable")), "connection.url: SSLMODE is forbidden")
	contains(t, s.refused(t, byID(db).With("connection.sslMode", "disable")), "connection.sslMode: is forbidden")
	s.Create(t, "orders", byID(db))
}
