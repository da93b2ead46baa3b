package conformance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/connector/jdbc/internal/db"
	"github.com/tidemark/tidemark/connector/jdbc/internal/dialect"
)

func TestPropertiesAreHonouredRefusedOrWarnedOf(t *testing.T) {
	const my, pg, lite = "jdbc:mysql://localhost/x?", "jdbc:postgresql://localhost/x?user=app&", "jdbc:sqlite:x.db?"
	const fine, warning, refusal = "fine", "warning", "refusal"
	for _, tc := range [][3]string{
		{my + "useUnicode=yes&characterEncoding=latin1&serverTimezone=Nowhere&useCursorFetch=true&blobsAreStrings=false", fine},
		{my + "useSLL=true", warning, "did you mean useSSL?"},
		{my + "allowLoadLocalInfile=true", warning, "stays off"},
		{my + "trustCertificateKeyStoreUrl=file:/absent", warning, "not checked"},
		{my + "sslMode=VERIFY_CA&trustCertificateKeyStoreUrl=file:/absent", refusal, "/absent"},
		{my + "sslMode=VERIFY_CA&trustStore=classpath:x.jks", refusal, "file: URL"},
		{my + "sslMode=VERIFY_CA&fallbackToSystemTrustStore=false", refusal, "must be set"},
		{my + "sslMode=ALWAYS", refusal, "VERIFY_IDENTITY"},
		{my + "tlsVersions=TLSv1.1", refusal, "TLSv1.2"},
		{my + "socketFactory=com.example.Factory", refusal, "socketFactory"},
		{my + "padCharsWithSpace=true", refusal, "padCharsWithSpace"},
		{my + "sessionVariables=GLOBAL+max_connections=1", refusal, "for the session"},
		{my + "sessionVariables=wait_timeout=1,@@transaction_read_only=0", refusal, "transaction_read_only"},
		{my + "forceConnectionTimeZoneToSession=true&connectionTimeZone=+02:00", refusal, "%2B"},
		{"jdbc:mysql+srv://localhost/x", refusal, "srv"},
		{"jdbc:mysql:/localhost/x", refusal, "single slash"},
		{pg + "prepareThreshold=0&gssEncMode=prefer&ssl=true&sslfactory=org.postgresql.ssl.NonValidatingFactory", fine},
		{pg + "defaultFetchSize=1", warning, "did you mean defaultRowFetchSize?"},
		{pg + "options=-c+TimeZone=Asia/Tokyo", fine},
		{pg + "options=-c+DateStyle=German", warning, "ISO"},
		{pg + "sslmode=verify-full&sslfactory=org.postgresql.ssl.NonValidatingFactory", refusal, "contradicts"},
		{pg + "sslfactory=com.example.Factory", refusal, "sslfactory"},
		{pg + "gssEncMode=require", refusal, "gssEncMode"},
		{pg + "requireAuth=md5,!password", refusal, "requireAuth"},
		{pg + "sslNegotiation=direct", refusal, "sslmode=require"},
		{pg + "ssl&sslrootcert=/absent", refusal, "/absent"},
		{"jdbc:postgresql:x", refusal, "connection.user"},
		{lite + "journal_mode=WAL&date_class=text&date_string_format=yyyy-MM-dd'T'HH:mm:ss", fine},
		{lite + "date_string_format=dd/MM/yyyy", refusal, "date_string_format"},
		{"jdbc:sqlite::memory:", refusal, "memory"},
	} {
		kind := strings.Split(tc[0], ":")[1]
		database, problems := driver(kind).Open(dialect.Settings{URL: tc[0]})
		got := fine
		if problems.Err() != nil {
			got = refusal
		} else if len(problems) > 0 {
			got = warning
		}
		if got != tc[1] || (database == nil) != (got == refusal) || !strings.Contains(fmt.Sprint(problems), tc[2]) {
			t.Errorf("%s: %s %v; want %s %q", tc[0], got, problems, tc[1], tc[2])
		}
	}
}

func TestEveryPropertyIsDefinedOnceAndDocumented(t *testing.T) {
	for _, d := range db.Drivers() {
		seen := map[string]bool{}
		for _, key := range d.Keys() {
			name := strings.ToLower(key.Name)
			if seen[name] || key.Doc == "" {
				t.Errorf("%s is repeated or has no Doc", key.Name)
			}
			seen[name] = true
		}
	}
}
